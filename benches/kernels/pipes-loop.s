# move_points of pipes.c, pipelined over blocks of 16 vectors so that every cycle issues to both pipes.
# The loop keeps 64 vectors in registers, and no result is needed sooner than 16 cycles after its issue.

        .set    points, 3
        .set    count, 4
        .set    cosine, 5
        .set    sine, 6
        .set    offset, 7
        .set    scale, 8
        .set    swap, 9
        # The first of 16 registers each.
        .set    loaded, 10
        .set    swapped, 26
        .set    turned, 42
        .set    scaled, 58

        .macro  each first, second
        .irp    i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        \first  \i
        \second \i
        .endr
        .endm

        .macro  load_first i
        lqd     loaded + \i, 16 * \i(points)
        .endm
        .macro  load_next i
        lqd     loaded + \i, 256 + 16 * \i(points)
        .endm
        .macro  swap_parts i
        shufb   swapped + \i, loaded + \i, loaded + \i, swap
        .endm
        .macro  add_cosine i
        fma     turned + \i, loaded + \i, cosine, offset
        .endm
        .macro  add_sine i
        fma     turned + \i, swapped + \i, sine, turned + \i
        .endm
        .macro  apply_scale i
        fm      scaled + \i, turned + \i, scale
        .endm
        .macro  store i
        stqd    scaled + \i, 16 * \i(points)
        .endm

        .text
        .global move_points
        .type   move_points, @function
        .balign 8
move_points:
        lqr     swap, swap_pattern
        ai      count, count, -16
        each    load_first, swap_parts
        each    add_cosine, add_sine
        hbrr    .Lbranch, .Lloop
        .balign 8
.Lloop:
        ai      count, count, -16
        # Leaves local store free for a cycle, so that instruction fetch is not starved.
        hbrp
        each    apply_scale, load_next
        each    add_cosine, swap_parts
        each    add_sine, store
        ai      points, points, 256
.Lbranch:
        brnz    count, .Lloop
        each    apply_scale, store
        bi      $0
        .size   move_points, . - move_points

        .section .rodata
        .balign 16
swap_pattern:
        .long   0x04050607, 0x00010203, 0x0c0d0e0f, 0x08090a0b
