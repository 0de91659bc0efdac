GPU_OBJECTS := $(call objects_of,lib/solve/no_gpu.c)
