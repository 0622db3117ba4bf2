/* What is typical of some numbers. */
#pragma once

/* The middle value, or the higher of the two in the middle; 0 of none. Sorts `values`. */
double upper_median(double *values, int count);
