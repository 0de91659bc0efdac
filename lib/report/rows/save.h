#include "report/rows/fitted.h"
