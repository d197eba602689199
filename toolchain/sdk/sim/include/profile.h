/* The checkpoints of IBM's full-system simulator. On an SPU each is an instruction that changes nothing, and the
 * profiler counts only from prof_start to prof_stop. Part of cell-spe: MIT OR Apache-2.0. */

#ifndef CELL_SPE_PROFILE_H
#define CELL_SPE_PROFILE_H

#ifdef __SPU__
#define _prof_checkpoint(n) __extension__({ __asm__ __volatile__("and $" #n ",$" #n ",$" #n ::: "memory"); })
#else
#define _prof_checkpoint(n) ((void)0)
#endif

#define prof_clear() prof_cp0()
#define prof_start() prof_cp30()
#define prof_stop() prof_cp31()

#define prof_cp0() _prof_checkpoint(0)
#define prof_cp1() _prof_checkpoint(1)
#define prof_cp2() _prof_checkpoint(2)
#define prof_cp3() _prof_checkpoint(3)
#define prof_cp4() _prof_checkpoint(4)
#define prof_cp5() _prof_checkpoint(5)
#define prof_cp6() _prof_checkpoint(6)
#define prof_cp7() _prof_checkpoint(7)
#define prof_cp8() _prof_checkpoint(8)
#define prof_cp9() _prof_checkpoint(9)
#define prof_cp10() _prof_checkpoint(10)
#define prof_cp11() _prof_checkpoint(11)
#define prof_cp12() _prof_checkpoint(12)
#define prof_cp13() _prof_checkpoint(13)
#define prof_cp14() _prof_checkpoint(14)
#define prof_cp15() _prof_checkpoint(15)
#define prof_cp16() _prof_checkpoint(16)
#define prof_cp17() _prof_checkpoint(17)
#define prof_cp18() _prof_checkpoint(18)
#define prof_cp19() _prof_checkpoint(19)
#define prof_cp20() _prof_checkpoint(20)
#define prof_cp21() _prof_checkpoint(21)
#define prof_cp22() _prof_checkpoint(22)
#define prof_cp23() _prof_checkpoint(23)
#define prof_cp24() _prof_checkpoint(24)
#define prof_cp25() _prof_checkpoint(25)
#define prof_cp26() _prof_checkpoint(26)
#define prof_cp27() _prof_checkpoint(27)
#define prof_cp28() _prof_checkpoint(28)
#define prof_cp29() _prof_checkpoint(29)
#define prof_cp30() _prof_checkpoint(30)
#define prof_cp31() _prof_checkpoint(31)

#endif
