// The shell gives a pipeline the exit code of its last program, so `cat nosuch | sort` passes for a success.
// `set -o pipefail` is no cure: it also counts a writer that SIGPIPE ended (141), so `git log | head && make` would skip
// `make`. Instead, a trap before each command reads the codes of the pipeline that has just finished.
const WATCH = `
__perdure_watch() {
  # The arguments: the last status, the pipeline's codes, and $_, which a call sets to its last argument.
  local status=$1 hidden=
  shift
  while [ $# -gt 2 ]; do case $1 in 0 | 141) ;; *) hidden=$1 ;; esac; shift; done
  if [ "$status$1" != 00 ] || [ -z "$hidden" ]; then __perdure_excused=
  elif [ -z "$__perdure_excused" ]; then __perdure_failure=$hidden
  fi
  case $BASH_EXECUTION_STRING in *"$BASH_COMMAND || true"*) __perdure_excused=1 ;; esac

  # A subshell fails only at its end, or $(...) would give a part of its text.
  if [ "$__perdure_level" != $BASH_SUBSHELL ]; then
    __perdure_level=$BASH_SUBSHELL __perdure_failure=
    trap '[ -z "$__perdure_failure" ] || exit $__perdure_failure' EXIT
  fi
  [ $BASH_SUBSHELL = 0 ] && [ -n "$__perdure_failure" ] || return 0

  echo "A program early in a pipeline failed. If it may, write it as { PROGRAM || true; }" >&9
  # The command's own EXIT trap may be what is about to run, and exit would cut it off. So it is run here.
  eval "set -- $(trap -p EXIT)"
  trap - DEBUG EXIT
  (exit $__perdure_failure) || eval "\${3-}" 2>&9
  exit $__perdure_failure
}
__perdure_level= __perdure_excused= __perdure_failure=
set -T
trap : RETURN
trap '{ __perdure_watch $? "\${PIPESTATUS[@]}" "$_"; } 9>&2 2>/dev/null' DEBUG
`;

/** Makes a bash script end, and fail, at a failure early in a pipeline. The script keeps its line numbers. */
export function watchPipelines(script: string): { script: string; variables: Record<string, string> } {
  return {
    script: `[ -z "$BASH_VERSION" ] || eval "$PERDURE_PIPELINES"; unset PERDURE_PIPELINES; ${script}`,
    variables: { PERDURE_PIPELINES: WATCH },
  };
}
