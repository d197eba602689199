# The SPU code of the spufs cases. host/support.h gives the entry points.

# Answers each word of mail with its successor, in the interrupt mailbox. It exits after 0.
	.global	_start
_start:	rdch	$3, $SPU_RdInMbox
	ai	$4, $3, 1
	wrch	$SPU_WrOutIntrMbox, $4
	brnz	$3, _start
	stop	0x2000

# Sends r3 and signal 1 through the two outbound mailboxes.
	.org	0x40
	wrch	$SPU_WrOutMbox, $3
	rdch	$4, $SPU_RdSigNotify1
	wrch	$SPU_WrOutIntrMbox, $4
	stop	0x2007

	.org	0x80
	stop	0x2000
	.org	0x90
	stopd
	.org	0xA0
	.long	0x00800000		# No instruction.
	.org	0xB0
	stop	0x2104
	.long	0x800
	stop	0x2000

# Counts in r5 for ever.
	.org	0xC0
count:	ai	$5, $5, 1
	br	count

# Puts the word at 0x100C to the address in r3, waits for that, and exits.
	.org	0x100
	ila	$4, 0x100C
	wrch	$MFC_LSA, $4
	wrch	$MFC_EAH, $3
	rotqbyi	$3, $3, 4
	wrch	$MFC_EAL, $3
	il	$4, 4
	wrch	$MFC_Size, $4
	il	$4, 0
	wrch	$MFC_TagID, $4
	il	$4, 0x20
	wrch	$MFC_Cmd, $4
	il	$4, 1
	wrch	$MFC_WrTagMask, $4
	il	$4, 2
	wrch	$MFC_WrTagUpdate, $4
	rdch	$4, $MFC_RdTagStat
	stop	0x2000
