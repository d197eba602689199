# Shorthand for programs that use channels. $3 holds the EA of a buffer; $70 and $71 are scratch.
        .set PUT, 0x20
        .set GET, 0x40
        .set BARRIER, 1
        .set FENCE, 2
        .set LIST, 4
        .set SNDSIG, 0xa0
        .set PUTLLUC, 0xb0
        .set PUTLLC, 0xb4
        .set PUTQLLUC, 0xb8
        .set GETLLAR, 0xd0

        .macro const reg, value
        ilhu \reg, ((\value) >> 16) & 0xffff
        iohl \reg, (\value) & 0xffff
        .endm

        .macro set channel, value
        const $70, \value
        wrch \channel, $70
        .endm

        .macro out reg
        wrch $SPU_WrOutMbox, \reg
        .endm

        .macro show channel
        rdch $71, \channel
        out $71
        .endm

        .macro count channel
        rchcnt $71, \channel
        out $71
        .endm

        .macro peek address
        lqa $71, \address
        out $71
        .endm

        .macro dma command, ls, offset, size=128, tag=0, base=$3
        set $MFC_LSA, \ls
        const $70, \offset
        a $70, $70, \base
        wrch $MFC_EAL, $70
        set $MFC_Size, \size
        set $MFC_TagID, \tag
        set $MFC_Cmd, \command
        .endm

        .macro wait mask=1
        set $MFC_WrTagMask, \mask
        set $MFC_WrTagUpdate, 2
        rdch $71, $MFC_RdTagStat
        .endm
