/* quantize.h: running the engine's llama-quantize. */
#ifndef GFXRUN_CONVERT_QUANTIZE_H
#define GFXRUN_CONVERT_QUANTIZE_H
#include "hub/convert/convert.h"

/* Fails unless the job names a known quantization and a tool. */
bool quantize_check(const struct convert_job *job, struct err *err);
/* About how large a model of this many parameters comes out; errs high. For a job that passed the check. */
uint64_t quantize_size(const struct convert_job *job, uint64_t parameters);
/* Makes job->output from `input` by way of `scratch`, a folder of ours on the same disk. Paths are absolute. */
bool quantize_run(const struct convert_job *job, const char *input, const char *scratch,
                  const struct progress *progress, struct err *err);
#endif
