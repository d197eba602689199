// The parts of C++ that describe data.
namespace geometry {
int scale = 3;
enum class Kind { Flat, Solid };

struct Point { int x, y; };

class Circle : public Point {
public:
    Circle(int radius) : Point{1, 2}, radius(radius) {}
    int area(const Point &origin) const;
    static int made;
    static const int SIDES = 100;
private:
    int radius;
    Kind kind = Kind::Solid;
};

int Circle::made = 4;

int Circle::area(const Point &origin) const
{
    //? *this => {<geometry::Point> = {x = 1, y = 2}, radius = 5, kind = geometry::Kind::Solid}
    //? radius * scale + y + made + SIDES => 121
    //? origin => (const geometry::Point &) @0x?: {x = 7, y = 8}
    //? origin.y + sizeof origin => 16
    //? kind == Kind::Solid => 1
    //? &area => (int (*)(const geometry::Circle * const, const geometry::Point &)) 0x? <geometry::Circle::area>
    //? up geometry::Circle::made => 4
    //? up *(geometry::Point *) &circle => {x = 1, y = 2}
    //? ptype Circle => class geometry::Circle : public geometry::Point { int radius; geometry::Kind kind; public: Circle(int); int area(const geometry::Point &); }
    return radius * radius * scale + origin.x;
}
}

int main()
{
    geometry::Circle circle(5);
    return circle.area({7, 8}) - 82;
}
