DIRS := spu
PROGRAM_$(PPU) := greet
IMPORTS = spu/lib$(PPU).a -lspe2 -lmisc
INSTALL_DIR := out
INSTALL_FILES := greet

include $(CELL_TOP)/buildutils/make.footer
