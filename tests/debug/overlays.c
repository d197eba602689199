// spu-image: overlays-O0.elf -O0 overlays.ld
// spu-image: overlays-O2.elf overlays.ld
/* Two functions that take turns at one address. */
volatile int result;

__attribute__((section(".twice"), noipa)) int twice(int n)
{
    result = 2 * n;
    return result;
}

__attribute__((section(".negate"), noipa)) int negate(int n)
{
    result = -n;
    return result;
}

int main(void)
{
    int n = twice(4);
    n = negate(n);
    n = twice(n);
    return n + 16;
}
