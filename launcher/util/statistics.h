/* What is typical of some numbers. */
#pragma once

/* The middle value, or one of the two in the middle; 0 of none. Both sort `values`. */
double upper_median(double *values, int count);
double lower_median(double *values, int count);

/* A value stands out when it is further from the usual one than `margin`, and also `factor` times
 * as large or as small. */
enum oddity { NOT_ODD, ODDLY_LOW, ODDLY_HIGH };
enum oddity oddity_of(double value, double usual, double margin, double factor);
