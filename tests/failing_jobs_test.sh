#!/usr/bin/env bash
# Jobs that lose ranks, and the soak, as a user starts them. Usage: failing_jobs_test.sh BIN_DIRECTORY
# shellcheck disable=SC2016  # The ranks expand their variables.
set -uo pipefail
PATH=$1:$PATH
# shellcheck source=tests/expect.sh
source "$(dirname "$0")/expect.sh"

killed='rank 1 \(pid [0-9]+ on [^)]+\) was killed by SIGKILL'
one_is_killed='[ "$OMPI_COMM_WORLD_RANK" != 1 ] || kill -KILL $$; sleep 0.5; exit $0'
expect 0 "$killed.*(exited with status 0.*){2}" weftrun --survive -n 3 sh -c "$one_is_killed" 0
expect 7 "$killed.*rank 0 .* exited with status 7" weftrun --survive -n 2 sh -c "$one_is_killed" 7
expect 1 'rank 0 .* was killed by SIGKILL' weftrun --survive -n 1 sh -c 'kill -KILL $$'
expect 1 'starting no-such-program' weftrun --survive -n 1 no-such-program

expect 0 'rank 1 \(pid.*3 ranks are left, and the total is right' weftrun --survive -n 4 survivor
expect 1 'from_mpi: rank 2 did not arrive' weftrun -n 3 absent-rank

expect 0 '"operations":3000,.*"wrong":0,.*"flat":true' weftrun -n 3 weft-bench soak -n 3000 --json
expect 105 'iters' weftrun -n 1 weft-bench soak -n 0
exit $((failures > 0))
