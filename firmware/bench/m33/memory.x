/* The core boots in the secure state, so flash and RAM are the secure aliases. */
MEMORY {
  FLASH : ORIGIN = 0x10000000, LENGTH = 1M
  INPUT : ORIGIN = 0x80000000, LENGTH = 16M
  RAM   : ORIGIN = 0x38000000, LENGTH = 4M
}
SECTIONS { .bench_input : { __bench_input = .; LONG(0) LONG(0) } > INPUT }
