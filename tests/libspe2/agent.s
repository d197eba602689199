# An SPU program that does whatever its host asks. host/agent.h gives its entry points and its data.

# Issues the MFC command that comes by mail, waits for it, and answers with the status.
	.global	_start
_start:	rdch	$3, $SPU_RdInMbox
	wrch	$MFC_LSA, $3
	rdch	$3, $SPU_RdInMbox
	wrch	$MFC_EAH, $3
	rdch	$3, $SPU_RdInMbox
	wrch	$MFC_EAL, $3
	rdch	$3, $SPU_RdInMbox
	wrch	$MFC_Size, $3
	il	$4, 0
	wrch	$MFC_TagID, $4
	rdch	$3, $SPU_RdInMbox
	wrch	$MFC_Cmd, $3
	andi	$3, $3, 0x80		# Only the atomic commands have this bit.
	brnz	$3, atomic
	il	$3, 1
	wrch	$MFC_WrTagMask, $3
	il	$3, 2
	wrch	$MFC_WrTagUpdate, $3
	rdch	$3, $MFC_RdTagStat
	br	answer
atomic:	rdch	$3, $MFC_RdAtomicStat
answer:	wrch	$SPU_WrOutIntrMbox, $3
	br	_start

# A library call of each class. The host fills in the operand.
	.org	0x100
	stop	0x2100
	.long	0
	stop	0x2000
	.org	0x110
	stop	0x2101
	.long	0
	stop	0x2000
	.org	0x140
	stop	0x2104
	.long	0
	stop	0x2000
	.org	0x150
	stop	0x2105
	.long	0
	stop	0x2000

# Adds 1 to the words of the line's first and last quadwords at once. The mail gives the line and the count.
	.org	0x180
	rdch	$5, $SPU_RdInMbox
	rdch	$6, $SPU_RdInMbox
	rdch	$7, $SPU_RdInMbox
	ila	$8, 0x1000
again:	il	$3, 0xD0		# getllar
	brsl	$0, on_line
	lqd	$3, 0($8)
	ai	$3, $3, 1
	stqd	$3, 0($8)
	lqd	$3, 112($8)
	ai	$3, $3, 1
	stqd	$3, 112($8)
	il	$3, 0xB4		# putllc
	brsl	$0, on_line
	brnz	$3, again
	ai	$7, $7, -1
	brnz	$7, again
	stop	0x2000
on_line:
	wrch	$MFC_LSA, $8
	wrch	$MFC_EAH, $5
	wrch	$MFC_EAL, $6
	wrch	$MFC_Cmd, $3
	rdch	$3, $MFC_RdAtomicStat
	bi	$0

# Sends a word to the plain mailbox, and exits.
	.org	0x200
	il	$3, 42
	wrch	$SPU_WrOutMbox, $3
	stop	0x2000
