#!/usr/bin/env bash
# A one-node Slurm on loopback, with one pretend GPU, that lives wholly in FOLDER. Needs root.
#   slurm.sh start FOLDER    then put FOLDER/bin first on PATH
#   slurm.sh stop FOLDER
set -euo pipefail
folder=$2
export SLURM_CONF=$folder/slurm.conf

if [ "$1" = stop ]; then
    scancel --user "$(id -un)" || true
    for daemon in slurmd slurmctld munged; do
        kill "$(cat "$folder/$daemon.pid")" || true
    done
    exit
fi

mkdir -p "$folder"/{bin,state,spool}
head -c 1024 /dev/urandom > "$folder/munge.key"
chmod 600 "$folder/munge.key"
touch "$folder/gpu0"
echo "Name=gpu File=$folder/gpu0" > "$folder/gres.conf"
cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=26817
SlurmdPort=26818
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
MinJobAge=1800
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000 Gres=gpu:1
PartitionName=main Nodes=localhost Default=YES State=UP
CONF

# Snakemake's plugin drops SLURM_CONF inside jobs, so each client sets it for itself.
for client in sbatch srun squeue scancel scontrol sinfo sacct sacctmgr sshare; do
    printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v "$client")" > "$folder/bin/$client"
    chmod +x "$folder/bin/$client"
done

munged --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munged.pid" --log-file "$folder/munged.log" --seed-file "$folder/munge.seed"
slurmctld
slurmd -N localhost
for _ in $(seq 60); do
    [ "$(sinfo --noheader --format %T)" = idle ] && exit
    sleep 1
done
cat "$folder"/*.log
exit 1
