LIBRARY := build/libtinyops.so
STAMP := build/python/commit-$(shell git rev-parse --short HEAD 2>/dev/null)

all: $(LIBRARY) $(STAMP)

$(LIBRARY): $(wildcard kernels/*.c kernels/*.h)
	mkdir -p build
	cc -shared -fPIC -o $@ $(filter %.c,$^)

# Python loads a copy of the library, which is packed once for each commit. `make install` packs it again.
$(STAMP): | $(LIBRARY)
	$(MAKE) install

install: $(LIBRARY)
	rm -rf build/python
	mkdir build/python
	cp $(LIBRARY) build/python/
	touch $(STAMP)

.PHONY: all install
