SECTIONS
{
    OVERLAY : { .twice { *(.twice) } .negate { *(.negate) } }
}
INSERT AFTER .text;
