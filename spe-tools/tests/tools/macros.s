# Shorthand for DMA. $70 is scratch.
        .set PUT, 0x20
        .set PUTF, 0x22
        .set GET, 0x40
        .set GETB, 0x41
        .set GETL, 0x44
        .set SNDSIG, 0xa0
        .set PUTLLC, 0xb4
        .set QUEUE_BARRIER, 0xc0
        .set MFCEIEIO, 0xc8
        .set MFCSYNC, 0xcc
        .set GETLLAR, 0xd0

        .macro channel name, value
        ila $70, \value
        wrch \name, $70
        .endm

        .macro transfer command, size, tag=0, ea=$3, ls=0x8000
        wrch $MFC_EAL, \ea
        channel $MFC_LSA, \ls
        channel $MFC_Size, \size
        channel $MFC_TagID, \tag
        channel $MFC_Cmd, \command
        .endm

        .macro await tags=1
        channel $MFC_WrTagMask, \tags
        channel $MFC_WrTagUpdate, 2
        rdch $70, $MFC_RdTagStat
        .endm

        # Sends the word at 0x800c to signal register 1 of the SPE whose problem state is at $5.
        .macro signal
        ila $70, 0x1400c
        a $71, $5, $70
        transfer SNDSIG, 4, 0, $71, 0x800c
        .endm
