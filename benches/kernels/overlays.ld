/* Puts the passes of overlays.c at one address. */
SECTIONS {
  OVERLAY : {
    .whiten { *(.overlay.whiten) }
    .diffuse { *(.overlay.diffuse) }
    .digest { *(.overlay.digest) }
  }
}
INSERT AFTER .text;
