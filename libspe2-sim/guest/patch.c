/* An LD_AUDIT library, which the dynamic linker calls for each object before any of its code runs. It patches the
   instructions that QEMU would run differently from a PPU. It does not use the C library, which would then be loaded
   twice. */
#include "shim.h"
#include "system_call.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096 };

static void print(const char *text) {
    long length = 0;
    while (text[length])
        length++;
    SYSTEM_CALL(write, STDERR_FILENO, (long)text, length);
}

/* POWER9's variants of mffs, which differ from it only in bits that a PPU ignores. Only valid encodings match, so that
   data among the code is unlikely to be patched. */
static int is_power9_mffs(uint32_t word) {
    enum { CE = 1, CDRN = 20, CDRNI = 21, CRN = 22, CRNI = 23, L = 24 };
    unsigned form = word >> 16 & 31, operand = word >> 11 & 31;
    return (word & 0xFC0007FF) == PLAIN_MFFS &&
           (form == CDRN || form == CRN || (form == CDRNI && operand < 8) || (form == CRNI && operand < 4) ||
            ((form == CE || form == L) && operand == 0));
}

/* mftb, mfpvr and dcbz. QEMU's time base runs at another rate, it reports another processor, and its 32-bit processors
   clear only 32 bytes with dcbz. */
static int needs_emulation(uint32_t word) {
    enum { MFTB = 0x7C0C42E6, MFSPR_TIME_BASE = 0x7C0C42A6, MFPVR = 0x7C1F42A6, DCBZ = 0x7C0007EC };
    enum { TARGET = 0x03E00000, UPPER_HALF = 0x00010000, DCBZ_OPERANDS = 0x003FF800 };
    uint32_t read = word & ~(TARGET | UPPER_HALF);
    return read == MFTB || read == MFSPR_TIME_BASE || (word & ~TARGET) == MFPVR ||
           (sizeof(long) == 4 && (word & ~DCBZ_OPERANDS) == DCBZ);
}

static void replace(uint32_t *instruction, uint32_t word, int protection) {
    long page = (long)instruction & -PAGE;
    if (SYSTEM_CALL(mprotect, page, PAGE, protection | PROT_WRITE) == 0) {
        *instruction = word;
        SYSTEM_CALL(mprotect, page, PAGE, protection);
    }
}

typedef void patcher(uint32_t *code, size_t size, int protection);

static void patch_instructions(uint32_t *code, size_t size, int protection) {
    for (uint32_t *end = code + size / 4; code < end; code++) {
        if (is_power9_mffs(*code))
            replace(code, *code & ~MFFS_IGNORED, protection);
        else if (needs_emulation(*code))
            replace(code, TRAPPED << 26 | (*code & 0x03FFFFFF), protection);
    }
}

/* Makes the C library's getdents64 calls trap, for offsets.c. It patches only those that are followed by a check for
   EOVERFLOW. */
static void patch_directory_reads(uint32_t *code, size_t size, int protection) {
    enum { LI = 0x38000000, TARGET = 0x03E00000, SC = 0x44000002, WINDOW = 256 };
    for (uint32_t *end = code + size / 4; code + WINDOW < end; code++) {
        uint32_t *call = NULL;
        for (uint32_t *next = code + 1; *code == (LI | SYS_getdents64) && next < code + WINDOW; next++) {
            if (*next == *code)
                break;
            if (!call && *next == SC)
                call = next;
            if (call && (*next & ~TARGET) == (LI | EOVERFLOW))
                replace(call, TRAPPED_SC, protection);
        }
    }
}

static void warn_if_patch_is_needed(const uint32_t *code, size_t size, const char *name) {
    for (const uint32_t *end = code + size / 4; code < end; code++) {
        if (needs_emulation(*code)) {
            print("warning: ");
            print(*name ? name : "the program");
            print(" has no section headers, so its mftb, mfpvr and dcbz instructions are not those of a PPU\n");
            return;
        }
    }
}

/* Applies `patch` to each executable section. Code shares its segment with constants, and only the section headers tell
   them apart. */
static void patch_object(const struct link_map *object, const char *file, size_t size, patcher *patch) {
    const ElfW(Ehdr) *header = (const void *)file;
    const ElfW(Phdr) *segment = (const void *)(file + header->e_phoff);
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    int is_whole = header->e_shoff <= size && header->e_shnum <= (size - header->e_shoff) / sizeof *sections;
    const ElfW(Shdr) *sections_end = sections + (is_whole ? header->e_shnum : 0);
    for (int left = header->e_phnum; left--; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        if (sections == sections_end && patch == patch_instructions)
            warn_if_patch_is_needed((void *)(object->l_addr + segment->p_vaddr), segment->p_filesz, object->l_name);
        int protection = PROT_READ | PROT_EXEC | (segment->p_flags & PF_W ? PROT_WRITE : 0);
        for (const ElfW(Shdr) *section = sections; section < sections_end; section++) {
            size_t offset = section->sh_addr - segment->p_vaddr;
            if (section->sh_flags & SHF_EXECINSTR && section->sh_type == SHT_PROGBITS &&
                offset <= segment->p_filesz && section->sh_size <= segment->p_filesz - offset)
                patch((void *)(object->l_addr + section->sh_addr), section->sh_size, protection);
        }
    }
}

static int is_named(const char *path, const char *name) {
    const char *file = path;
    for (; *path; path++) {
        if (*path == '/')
            file = path + 1;
    }
    while (*name && *file == *name)
        file++, name++;
    return *file == *name;
}

EXPORT unsigned la_version(unsigned version) {
    return version;
}

EXPORT unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
    (void)space, (void)cookie;
    const char *name = object->l_name;
    /* The dcbz instructions of the C library and the dynamic linker are not patched: both use QEMU's own line size, and
       run before the signal handler is installed. */
    int is_libc = is_named(name, "libc.so.6");
    if ((is_libc && sizeof(long) == 8) || is_named(name, "ld.so.1") || is_named(name, "ld64.so.1"))
        return 0;
    long fd = SYSTEM_CALL(open, (long)(*name ? name : "/proc/self/exe"), O_RDONLY | O_CLOEXEC);
    long size = SYSTEM_CALL(lseek, fd, 0, SEEK_END);
    long file = SYSTEM_CALL(mmap, 0, size, PROT_READ, MAP_PRIVATE, fd);
    if (!has_failed(file)) {
        patch_object(object, (const char *)file, size, is_libc ? patch_directory_reads : patch_instructions);
        SYSTEM_CALL(munmap, file, size);
    }
    SYSTEM_CALL(close, fd);
    return 0;
}
