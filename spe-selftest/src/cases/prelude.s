# What every case in assembly text begins with. Registers 80 to 85 and 120 to 127 are this file's.

SCRATCH = 0xff00
LIST = 0xf000
DATA = 0x10000          # 64 KiB, for the case's own use

PUT = 0x20; GET = 0x40; SNDSIG = 0xa0; SDCRZ = 0x89
BARRIER = 0xc0; MFCEIEIO = 0xc8; MFCSYNC = 0xcc
GETLLAR = 0xd0; PUTLLC = 0xb4; PUTLLUC = 0xb0; PUTQLLUC = 0xb8
WITH_BARRIER = 1; WITH_FENCE = 2; WITH_LIST = 4; WITH_START = 8
STALL = 0x80000000
IMMEDIATE = 0; ANY = 1; ALL = 2
TAG_EVENT = 1; DECREMENTER_EVENT = 0x20; RESERVATION_EVENT = 0x400; MULTISOURCE_EVENT = 0x1000
EVERY_EVENT = 0x1ffb

.macro load_word register, value
        ilhu    \register, ((\value) >> 16) & 0xffff
        iohl    \register, (\value) & 0xffff
.endm

.macro load_quad register, words:vararg
        .pushsection .rodata
        .balign 16
.Lquad\@: .int  \words
        .popsection
        lqa     \register, .Lquad\@
.endm

.macro write channel, value
        load_word $126, \value
        wrch    \channel, $126
.endm

# Gives the MFC some 40,000 cycles to do whatever it is going to.
.macro settle
        il      $126, 2000
.Lsettle\@: ai  $126, $126, -1
        brnz    $126, .Lsettle\@
.endm

# Observations

.macro observe_quad name, register
        .pushsection .rodata
.Lname\@: .asciz "\name"
        .popsection
        stqd    \register, 16($127)
        ila     $126, .Lname\@
        stqd    $126, 0($127)
        ai      $127, $127, 32
.endm

.macro observe name, register
        and     $126, \register, $125
        observe_quad "\name", $126
.endm

.macro observe_read name, channel
        rdch    $126, \channel
        observe_quad "\name", $126
.endm

.macro observe_count name, channel
        settle
        rchcnt  $126, \channel
        observe_quad "\name", $126
.endm

.macro observe_local name, address
        lqa     $126, \address
        observe_quad "\name", $126
.endm

.macro observe_main name, offset
        dma     GET, SCRATCH, \offset, 16, 31
        wait    1<<31
        observe_local "\name", SCRATCH
.endm

# Observes which of these tags have nothing outstanding.
.macro observe_idle name, tags
        settle
        write   $MFC_WrTagMask, \tags
        write   $MFC_WrTagUpdate, IMMEDIATE
        observe_read "\name", $MFC_RdTagStat
.endm

# DMA

.macro issue command, local, size, tag
        write   $MFC_LSA, \local
        write   $MFC_Size, \size
        write   $MFC_TagID, \tag
        write   $MFC_Cmd, \command
.endm

# A command for this offset in the case's buffer.
.macro dma command, local, offset, size, tag=0
        load_word $126, \offset
        a       $126, $126, $80
        wrch    $MFC_EAL, $126
        issue   \command, \local, \size, \tag
.endm

# Runs an atomic command, and leaves its status in $3.
.macro atomic command, local, offset
        dma     \command, \local, \offset, 128
        rdch    $3, $MFC_RdAtomicStat
.endm

# Stores elements 2 * pair and 2 * pair + 1 of the list.
.macro elements pair, size0, offset0, size1, offset1
        load_quad $126, \size0, \offset0, \size1, \offset1
        a       $126, $126, $81
        stqa    $126, LIST + 16 * \pair
.endm

.macro dma_list command, local, count, tag=0
        write   $MFC_EAL, LIST
        issue   \command|WITH_LIST, \local, 8*\count, \tag
.endm

.macro wait tags=1
        write   $MFC_WrTagMask, \tags
        write   $MFC_WrTagUpdate, ALL
        rdch    $126, $MFC_RdTagStat
.endm

# Keeps tag 0 busy until `release`, with a list that stalls.
.macro hold
        elements 0, STALL|16, 0, 16, 16
        dma_list GET, SCRATCH+128, 2
        rdch    $126, $MFC_RdListStallStat
.endm

.macro release
        write   $MFC_WrListStallAck, 0
.endm

# Takes the page faults of the buffer's first 32 KiB, which would end a reservation or spoil a timing.
.macro touch_buffer
.irp offset, 0, 0x4000
        dma     GET, DATA+0x8000, \offset, 0x4000
        dma     PUT|WITH_FENCE, DATA+0x8000, \offset, 0x4000
        wait
.endr
.endm

# Drops the events that starting the context has left pending, and enables these.
.macro enable_events mask
        write   $SPU_WrEventAck, EVERY_EVENT
        write   $SPU_WrEventMask, \mask
.endm

# The other SPE, in a case that has two

.macro dma_peer command, local, remote, size
        load_word $126, \remote
        a       $126, $126, $83
        wrch    $MFC_EAH, $82
        wrch    $MFC_EAL, $126
        issue   \command, \local, \size, 0
.endm

# Sends a word to its signal 1, and waits until that has gone.
.macro signal_peer word=1
        load_word $126, \word
        stqa    $126, SCRATCH
        wrch    $MFC_EAH, $84
        wrch    $MFC_EAL, $85
        issue   SNDSIG, SCRATCH+12, 4, 30
        wait    1<<30
.endm

        .data
        .balign 16
# The host stores three effective addresses here, each in a quadword: the buffer, and the peer's local store and signal.
addresses: .space 48

        .text
_start: ila     $127, LOG
        fsmbi   $125, 0xf000
        lqa     $80, addresses
        rotqbyi $80, $80, 4
        load_quad $81, 0x80808080, 0x00010203, 0x80808080, 0x00010203
        shufb   $81, $80, $80, $81              # what turns two list elements' offsets into addresses
        lqa     $82, addresses + 16
        rotqbyi $83, $82, 4
        lqa     $84, addresses + 32
        rotqbyi $85, $84, 4
