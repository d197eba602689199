//! Chapter 9: floating point. The arithmetic itself is in `spe-isa`.

use spe_isa::internal::{double, estimate, single};

use super::table::definitions;

definitions! {
    <H>(i, a, b, c, fpscr);
    Fa      => single::add(a, b, fpscr),
    Fs      => single::add(a, single::negate(b), fpscr),
    Fm      => single::multiply(a, b, fpscr),
    Fma     => single::multiply_add(a, b, c, fpscr),
    Fms     => single::multiply_add(a, b, single::negate(c), fpscr),
    Fnms    => single::multiply_add(single::negate(a), b, c, fpscr),
    Frest   => estimate::reciprocal(a, fpscr),
    Frsqest => estimate::reciprocal_root(a, fpscr),
    Fi      => single::interpolate(a, b, fpscr),
    Csflt   => single::from_signed(a, i.i8(), fpscr),
    Cuflt   => single::from_unsigned(a, i.i8(), fpscr),
    Cflts   => single::to_signed(a, i.i8()),
    Cfltu   => single::to_unsigned(a, i.i8()),
    Fceq    => single::equal(a, b),
    Fcmeq   => single::equal(single::magnitude(a), single::magnitude(b)),
    Fcgt    => single::greater(a, b),
    Fcmgt   => single::greater(single::magnitude(a), single::magnitude(b)),

    Dfa     => double::add(a, b, fpscr),
    Dfs     => double::add(a, double::negate(b), fpscr),
    Dfm     => double::multiply(a, b, fpscr),
    Dfma    => double::multiply_add(a, b, c, fpscr),
    Dfms    => double::multiply_add(a, b, double::negate(c), fpscr),
    // These two round first and negate afterwards, which shows in directed modes and in zeros.
    Dfnma   => double::negate(double::multiply_add(a, b, c, fpscr)),
    Dfnms   => double::negate(double::multiply_add(a, b, double::negate(c), fpscr)),
    Frds    => double::round_to_single(a, fpscr),
    Fesd    => double::extend_single(a, fpscr),
    Dfceq   => double::compare(a, b, fpscr, f64::eq),
    Dfcmeq  => double::compare(double::magnitude(a), double::magnitude(b), fpscr, f64::eq),
    Dfcgt   => double::compare(a, b, fpscr, f64::gt),
    Dfcmgt  => double::compare(double::magnitude(a), double::magnitude(b), fpscr, f64::gt),
    Dftsv   => double::test_special(a, i.i7() as u32),
}
