SECTIONS
{
    OVERLAY : { .first { *(.first) } .second { *(.second) } }
}
INSERT AFTER .text;
