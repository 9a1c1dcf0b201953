# mpirun on the first node starts a process for each GPU of both. The hosts need Open MPI.
type: task
name: mpi
nodes: 2
startup_order: workers-first
stop_criteria: master-done
commands:
  - if [ "$BERTH_NODE_RANK" != 0 ]; then sleep infinity; fi
  - mpirun --hostfile "$BERTH_MPI_HOSTFILE" -n "$BERTH_GPUS_NUM" hostname
resources:
  gpu: 8
