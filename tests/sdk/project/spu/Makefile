PROGRAMS_spu := greeter second-greeter
OBJS_second-greeter := second.o
CFLAGS_second := -DWHO='"second"'
LIBRARY_embed := libppu.a
LIBRARY_embed64 := libppu64.a
IMPORTS = $(SDKEXLIB)/libmisc.a

include $(CELL_TOP)/buildutils/make.footer

second.c: greeter.c
	$(CP) $< $@
