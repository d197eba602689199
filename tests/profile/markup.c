/* A symbol and a line of source that a careless report would turn into elements. */
__attribute__((noinline)) int marked(volatile int n) __asm__("\"<b id=symbol>&amp;\"");

int marked(volatile int n) { while (n--) continue; return 0; } // </table><script id="source">alert('&lt;')</script>

int main(void) { return marked(1000); }
