/* A function for each way that a result comes back. */
struct tiny { char a, b; };
struct several { int words[6]; };
struct enormous { char bytes[2000]; };

char letter(void) { return 'x'; }
short half(void) { return -2; }
long long wide(void) { return -5000000000; }
double real(void) { return 2.5; }
struct tiny tiny(void) { return (struct tiny) {1, 2}; }
struct several several(void) { return (struct several) {{1, 2, 3, 4, 5, 6}}; }
struct enormous enormous(void) { return (struct enormous) {{1}}; }
void nothing(void) {}

int main(void)
{
    letter(), half(), wide(), real(), tiny(), several(), enormous(), nothing();
    return 0;
}
