"""A private Slurm cluster of one node, in a network namespace of its own."""

import os
import subprocess
from contextlib import ExitStack, contextmanager

from pqtap_testbed.local.namespaces import namespaces
from tests.support.processes import wait_for

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SchedulerParameters=sched_interval=1,batch_sched_delay=0
Licenses={licences}
NodeName={host} NodeAddr=127.0.0.1 CPUs=8
PartitionName=lab Nodes=ALL Default=YES State=UP
"""


@contextmanager
def cluster(folder, licences):
    """Yields the words that put a command inside the cluster."""
    folder.mkdir()
    host = "localhost"
    (config := folder / "slurm.conf").write_text(CONFIG.format(host=host, folder=folder, licences=licences))
    (key := folder / "munge.key").write_bytes(os.urandom(64))
    key.chmod(0o600)
    with ExitStack() as stack:
        (node,) = stack.enter_context(namespaces(["slurm"], folder))
        node.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"])  # slurmd wants more than 127.0.0.1
        inside = node.argv(["env", f"SLURM_CONF={config}"])
        named = ["unshare", "--uts", "sh", "-c", f'hostname {host}; exec "$@"', "sh"]

        def daemon(*command):
            log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
            process = stack.enter_context(
                subprocess.Popen([*inside, *named, *command], stdout=log, stderr=log)
            )
            stack.callback(process.terminate)

        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        daemon("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists)
        daemon("slurmctld", "-D", "-i")
        daemon("slurmd", "-D", "-N", host)
        sinfo = [*inside, "sinfo", "--noheader", "--format=%t"]
        wait_for(
            lambda: subprocess.run(sinfo, capture_output=True, text=True, check=False).stdout == "idle\n", 60
        )
        yield inside
