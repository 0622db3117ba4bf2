/* What is typical of some numbers. */
#pragma once

/* The middle value, or one of the two in the middle; 0 of none. Both sort `values`. */
double upper_median(double *values, int count);
double lower_median(double *values, int count);
