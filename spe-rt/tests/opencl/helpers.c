/* Plain C that a kernel calls. */

int sum_of_digits(int number)
{
    int sum = 0;
    for (; number; number /= 10)
        sum += number % 10;
    return sum;
}

int (*volatile again)(int);

int descend(int depth) { return again = descend, depth ? again(depth - 1) + 1 : 0; }
