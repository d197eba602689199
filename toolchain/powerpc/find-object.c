/* A GCC that was built for glibc 2.35 or later finds unwind tables with this function, which musl lacks. This file is
   compiled with glibc's headers, so that the structure is the one that GCC's unwinder expects. */
#define _GNU_SOURCE
#include <dlfcn.h>

#ifdef DLFO_EH_SEGMENT_TYPE
/* The linker defines these. A static program is the only object that there is. */
extern char __executable_start[], _end[], __GNU_EH_FRAME_HDR[];

int _dl_find_object(void *address, struct dl_find_object *found) {
    if ((char *)address < __executable_start || (char *)address >= _end)
        return -1;
    *found = (struct dl_find_object){
        .dlfo_map_start = __executable_start, .dlfo_map_end = _end, .dlfo_eh_frame = __GNU_EH_FRAME_HDR};
    return 0;
}
#endif
