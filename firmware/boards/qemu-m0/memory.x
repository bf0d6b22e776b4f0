/* The upper half of the flash holds the slots. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 128K
  RAM   : ORIGIN = 0x20000000, LENGTH = 16K
}
ASSERT(_stack_start - _stack_end >= 9K, "too little RAM is left for the stack");
