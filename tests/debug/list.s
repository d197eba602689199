# Starts a DMA list that stalls, and then waits for it.
_start: il      $2, 0x2
        wrch    $SPU_WrEventMask, $2
        il      $2, 0x4000
        wrch    $MFC_LSA, $2
        ila     $2, list
        wrch    $MFC_EAL, $2
        il      $2, 16
        wrch    $MFC_Size, $2
        il      $2, 3
        wrch    $MFC_TagID, $2
        il      $2, 0x44                # getl
        wrch    $MFC_Cmd, $2
        il      $2, 8
        wrch    $MFC_WrTagMask, $2
        il      $2, 2                   # all
        wrch    $MFC_WrTagUpdate, $2
        rdch    $2, $MFC_RdTagStat
        stop    0x2000

        .data
        .align  4
list:   .long   0x80000000, 0, 0, 0     # No bytes; stall and notify.
