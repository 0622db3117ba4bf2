#include "util/statistics.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double upper_median(double *values, int count)
{
    if (count == 0)
        return 0;
    qsort(values, (size_t)count, sizeof(*values), by_value);
    return values[count / 2];
}

double lower_median(double *values, int count)
{
    double upper = upper_median(values, count);
    return count > 0 && count % 2 == 0 ? values[count / 2 - 1] : upper;
}

enum oddity oddity_of(double value, double usual, double margin, double factor)
{
    bool is_odd = fabs(value - usual) > margin && fmax(value, usual) > factor * fmin(value, usual);
    return !is_odd ? NOT_ODD : value > usual ? ODDLY_HIGH : ODDLY_LOW;
}
