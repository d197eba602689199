# A little of all the syntax that this assembler shares with GNU as. It is not meant to be run.

        .equ    count, 3
        .macro  load reg:req, value=0x12345678
        .if     \value >= -0x8000 && \value < 0x8000
        il      \reg, \value
        .elseif (\value & 0xffff) == 0
        ilhu    \reg, \value@h
        .else
        ilhu    \reg, \value@h ; iohl \reg, \value@l
        .endif
skip\@:
        .endm
        .macro  bytes first, rest:vararg
        .byte   \first
        .ifnb   \rest
        bytes   \rest
        .endif
        .endm

        .global _start
        .type   _start, @function
_start: load    $3
        load    $4, -5
        load    value=0x10000, reg=$5
        hbrr    2f, 1f
1:      lqd     $6, -32($sp)
        stqr    $6, buffer + 16
        ila     $7, %pic(table)
        ilhu    $8, table@h
        iohl    $8, table+4@l
        lqa     $9, pair
        rotqbyi $9, $9, 200
        cwd     $10, -4($(count + 1))
        andbi   $10, $10, 0xf0
        rdch    $11, $SPU_RdInMbox
        wrch    $MFC_TagID, $11
        mfspr   $12, $sp9
2:      brnz    $3, 1b
        .irp    name, bi, bid, bie, iret, irete, fscrwr
        \name   $lr
        .endr
        .irp    name, bisl, bisle, bisled, bisledd, bit, bifd, bihte, bihf, heq, lr
        \name   $3, $4
        .endr
        lqr     $13, fixed
        rchcnt  $14, $29
        fixed = 0x2000
        hbrp ; syncc ; nop ; stop 0x2000
        .size   _start, . - _start
        .byte   1
        .align  5

        .section .text.startup, "ax", @progbits
        .p2align 3
        br      _start

        .section .rodata.cst16, "aM", @progbits, 16
        .align  4
        .quad   1, -1
pair:   .quad   1, -1

        .data
table:  .int    _start, end - table, _end, 1 + 2 << 3, 7 & 3 + 4, 5 > 4, -9 / 2, 1 ! 2, 'x'
        .short  -1, 0b101, 017
        bytes   1, 2, 3, 4
        .pushsection .rodata
        .asciz  "tab\t", "\x41\101;#"
        .popsection
        .balignw 8, 0x1234
        .float  1.5, -1e-3, 1e-40, inf, nan
        .double 3.141592653589793
        .octa   0x0102030405060708090a0b0c0d0e0f10
        .rept   count
        .fill   2, 3, 0x10203
        .endr
        .fill   1, 8, 0x1020304
        .sleb128 -300
        .space  3, 0xee
        .org    0x100
end:    .ifdef  count
        .ifc    a, a
        .ascii  "same"
        .endif
        .endif

        .lcomm  flag, 1
        .lcomm  total, 8
        .comm   buffer, 64, 16
        .int    flag, total
