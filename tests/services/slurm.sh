#!/bin/bash
# Usage: slurm.sh COMMAND...
#
# Runs COMMAND where `sbatch` reaches a throwaway Slurm on loopback: three nodes, each of two CPUs
# and 2 GiB. Needs root. It takes four ports from SLURM_TEST_PORT on. Arrays are short
# (SLURM_TEST_ARRAY_SIZE), so that a small job already needs several.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=service.sh
source "$(dirname "$0")/service.sh"
PATH=$PATH:/usr/sbin
require mungekey munged slurmctld slurmd sbatch
((EUID == 0)) || fail "Slurm's daemons need root"

port=${SLURM_TEST_PORT:-16817}
nodes=(n1 n2 n3)
export SLURM_CONF=$scratch/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmUser=root
SlurmdUser=root

# Loopback only.
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny

# Nothing outside the scratch folder.
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket=$scratch/munge.sock
StateSaveLocation=$scratch/state
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/%n.pid
SlurmdSpoolDir=$scratch/%n

# Nothing that a container lacks: cgroups, a database, mail.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
AccountingStorageType=accounting_storage/none
MpiDefault=none
MailProg=/bin/true

# Tasks share nodes, and start and stop without delay.
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=512
MaxArraySize=${SLURM_TEST_ARRAY_SIZE:-5}
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=2

# The nodes are as described here, whatever the machine has.
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=n[1-3] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[$((port + 1))-$((port + 3))] CPUs=2 RealMemory=2048
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
PartitionName=short Nodes=ALL MaxTime=1 State=UP
CONF

all_nodes_are_idle() {
  [ "$(timeout 3 sinfo --noheader --partition=main --Node --format=%t 2>/dev/null | grep -cx idle)" = ${#nodes[@]} ]
}

# A task that is still running would outlive its node's daemon.
before_stop() {
  timeout 5 scancel --partition=main 2>/dev/null
  local deadline=$((SECONDS + 10))
  while ((SECONDS < deadline)) && [ -n "$(timeout 2 squeue --noheader 2>/dev/null)" ]; do
    sleep 0.2
  done
}

chmod 755 "$scratch" # munged refuses a socket that not everyone can reach
mungekey --create --keyfile="$scratch/munge.key"
start munged munged --foreground --origin=127.0.0.1 --socket="$scratch/munge.sock" \
  --key-file="$scratch/munge.key" --pid-file="$scratch/munged.pid" --seed-file="$scratch/munged.seed"
await munge test -S "$scratch/munge.sock"

mkdir "$scratch/state"
start slurmctld slurmctld -D
for node in "${nodes[@]}"; do
  mkdir "$scratch/$node"
  start "$node" slurmd -D -N "$node"
done
await Slurm all_nodes_are_idle
"$@"
