/* Sectors 0 to 5 hold the firmware. The six 128 KB sectors after them hold the slots. */
MEMORY {
  FLASH : ORIGIN = 0x08000000, LENGTH = 256K
  RAM   : ORIGIN = 0x20000000, LENGTH = 128K
}
ASSERT(_stack_start - _stack_end >= 12K, "too little RAM is left for the stack");
