#!/bin/sh
# One element of a Slurm job array: runs one dupmill task.
#
# Arguments: LOG_DIR PROGRAM JOB_DIR STAGE INDEXES [TASK_ARG]...
# INDEXES has the task's index for each element of the array, separated by commas.

log_dir=$1 program=$2 job_dir=$3 stage=$4
index=$(printf '%s\n' "$5" | cut -d, -f"$((SLURM_ARRAY_TASK_ID + 1))")
shift 5

output=$("$program" job task "$job_dir" "$stage" "$index" "$@" 2>&1)
status=$?
[ -z "$output" ] || printf '%s\n' "$output" >&2
[ "$status" -ne 0 ] || exit 0

if [ "$status" -gt 128 ]; then
  output="killed by signal $((status - 128))"
fi
message=$(printf '%s\n' "${output:-exit status $status}" | tail -n 5)

# A job in S3 may have no file system in common with the submitter. Then Slurm carries the message.
if ! printf '%s\n' "$message" >"$log_dir/${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID.error"; then
  message=$(printf '%s' "$message" | tr '\n' ' ' | tail -c 900)
  scontrol update JobId="${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" Comment="dupmill: $message"
fi
exit "$status"
