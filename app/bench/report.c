/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Prints errors, and the tables of figures with their targets. */

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"

#define LABEL_WIDTH 48

struct bench_options bench_options;

int
bench_fail(const char *format, ...)
{
	va_list arguments;

	fputs("ibex-bench: ", stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	return -1;
}

void
bench_print_heading(const char *title, const char *ours, const char *reference)
{
	if (!bench_options.counts)
		printf("\n%-*s %9s %9s %6s  %s\n", LABEL_WIDTH + 2, title, ours, reference, "ratio",
		       "target");
}

static void
print_limit(int decimals, double figure, double limit)
{
	if (limit > 0)
		printf("  <= %.*f %s", decimals, limit, figure <= limit ? "met" : "MISSED");
}

void
bench_print_row(const char *label, double ours, double reference, struct bench_target target)
{
	if (bench_options.counts) {
		printf("%s = %.2f\n", label, ours);
		return;
	}
	printf("  %-*s %9.1f", LABEL_WIDTH, label, ours);
	if (reference > 0)
		printf(" %9.1f %6.2f", reference, ours / reference);
	else
		printf(" %9s %6s", isnan(reference) ? "-" : "0.0", "-");
	print_limit(2, ours / reference, target.ratio);
	print_limit(0, ours, target.value);
	putchar('\n');
}

static int
compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

double
bench_median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
	return values[count / 2];
}
