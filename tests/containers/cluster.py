"""Plays the shipped manifests with podman, and stands in for the parts of a cluster that it lacks.

Podman runs in a guest, since it needs cgroups of its own. The sandbox is the client.
"""

import base64
import http.client
import json
import subprocess
from pathlib import Path

import yaml
from testbed.checks import PATIENCE, Skip, call, expect, expect_equal, need, until
from testbed.follower import KEY
from testbed.sandbox import SOURCE, WORK

RECIPES = SOURCE / "packaging/containers"
SLOW = 10 * PATIENCE
PODS = "203.0.113.0/24"
SECRET = "dmvx-link"

NETWORK = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {
    "type": "host-local", "ranges": [[{"subnet": PODS}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}
# The guest has no systemd. Seccomp and capabilities are left as Debian ships them.
SETTINGS = {
    "containers/containers.conf": '[containers]\nlog_driver = "k8s-file"\n'
                                  '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\n',
    "containers/storage.conf": '[storage]\ndriver = "overlay"\n'
                               'graphroot = "/tmp/storage"\nrunroot = "/run/containers"\n',
    "cni/net.d/pods.conflist": json.dumps(NETWORK),
}
# Version 1, because with version 2 and no systemd, podman 4.3's pods cannot make /dev/null.
MOUNTS = ("mount -o remount,size=1500m /tmp; mount -t tmpfs none /sys/fs/cgroup; "
          "for name in cpu devices freezer memory pids; do mkdir /sys/fs/cgroup/$name; "
          "mount -t cgroup -o $name none /sys/fs/cgroup/$name; done")


def fetch(address, port, path):
    """The status and the body. The status is 0 if there is no answer."""
    client = http.client.HTTPConnection(address, port, timeout=PATIENCE)
    try:
        client.request("GET", path)
        response = client.getresponse()
        return response.status, response.read().decode()
    except ConnectionError:
        return 0, ""
    finally:
        client.close()


class Manifest:
    """A shipped file with one replica, which a case may change before it is played."""

    def __init__(self, name):
        self.documents = list(yaml.safe_load_all((RECIPES / name).read_text()))
        kinds = {document["kind"]: document for document in self.documents}
        self.deployment, self.service = kinds["Deployment"], kinds["Service"]
        self.deployment["spec"]["replicas"] = 1
        template = self.deployment["spec"]["template"]
        self.spec = template["spec"]
        (self.container,) = self.spec["containers"]
        self.container["livenessProbe"]["timeoutSeconds"] = int(SLOW)  # For an emulated node.
        # Podman would publish these on its host, where two pods' metrics would collide.
        self.ports = {port["name"]: port["containerPort"] for port in self.container.pop("ports")}
        expect(self.service["spec"]["selector"].items() <= template["metadata"]["labels"].items(),
               f"the Service in {name} does not select its pods")
        self.served_port = self.ports[self.service["spec"]["ports"][0]["targetPort"]]

    def rename(self, name):
        """For a second pod from one file. Podman would share emptyDir volumes of one name."""
        self.deployment["metadata"]["name"] = name
        own = {volume["name"] for volume in self.spec["volumes"] if "emptyDir" in volume}
        for entry in *self.spec["volumes"], *self.container["volumeMounts"]:
            if entry["name"] in own:
                entry["name"] += f"-{name}"

    def add_no_capability(self):
        del self.container["securityContext"]["capabilities"]["add"]

    def add_file(self, file, inside):
        self.spec["volumes"].append({"name": file.name,
                                     "hostPath": {"path": str(file), "type": "File"}})
        self.container["volumeMounts"].append({"name": file.name, "mountPath": inside,
                                               "readOnly": True})


class Pod:
    def __init__(self, cluster, manifest):
        self.cluster, self.manifest = cluster, manifest
        self.pod = f"{manifest.deployment['metadata']['name']}-pod-0"
        self.name = f"{self.pod}-{manifest.container['name']}"
        cluster.podman("pod", "start", self.pod)
        facts = self.inspect()
        self.id = facts["Id"]
        self.address = facts["NetworkSettings"]["Networks"]["pods"]["IPAddress"]

    def inspect(self):
        return json.loads(self.cluster.podman("container", "inspect", self.name))[0]

    def run(self, *command):
        return self.cluster.attempt("exec", self.name, *command)

    def output(self):
        return self.cluster.attempt("logs", "--tail=20", self.name).stdout

    def exit_statuses(self):
        events = self.cluster.podman("events", "--stream=false", "--filter=event=died",
                                     f"--filter=container={self.id}", "--format=json")
        return [json.loads(line).get("ContainerExitCode", 0) for line in events.splitlines()]

    def passes(self, kind):
        """Runs a probe as a kubelet would."""
        probe = self.manifest.container[kind]
        if "exec" in probe:
            return self.run(*probe["exec"]["command"]).returncode == 0
        return fetch(self.address, probe["httpGet"]["port"], probe["httpGet"]["path"])[0] == 200

    def await_ready(self):
        until(lambda: self.passes("readinessProbe"), f"{self.name} to be ready", SLOW)

    def expect_probes(self, passing):
        """Podman runs only the liveness probe itself, and here only when it is told to."""
        for kind in self.manifest.container:
            if kind.endswith("Probe"):
                expect_equal(self.passes(kind), passing, f"whether {self.name} passes its {kind}")
        done = self.cluster.attempt("healthcheck", "run", self.name)
        expect_equal(done.returncode, 0 if passing else 1, f"podman's own check ({done.stdout})")


class Cluster:
    def __init__(self, node):
        self.node = node

    def podman(self, *words):
        return self.node.text("podman", *words, timeout=SLOW).strip()

    def attempt(self, *words):
        return subprocess.run(self.node.command("podman", *words), stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              timeout=SLOW)

    def create(self, documents):
        file = WORK / "played.yaml"
        file.write_text(yaml.safe_dump_all(documents))
        self.podman("kube", "play", "--start=false", "--network=pods", file)

    def finish_secret(self, spec):
        """Podman 4.3 leaves the file in base64, and ignores defaultMode and fsGroup."""
        (secret,) = (volume["secret"] for volume in spec["volumes"] if "secret" in volume)
        self.node.script(f"cd /tmp/storage/volumes/{secret['secretName']}/_data; "
                         "base64 -d link.key >new; mv new link.key; "
                         f"chgrp {spec['securityContext']['fsGroup']} link.key; "
                         f"chmod {secret['defaultMode']:o} link.key")

    def play(self, manifest):
        """Podman has no Services, so later pods find this one's name in their hosts file."""
        self.create(manifest.documents)
        self.finish_secret(manifest.spec)
        pod = Pod(self, manifest)
        self.node.script(f"echo {pod.address} {manifest.service['metadata']['name']} >>/etc/hosts")
        return pod


def boot(lab):
    need("podman")
    image = lab.build / "containers/image.tar"
    if not image.exists():
        raise Skip("there is no image; ctest's fixture containers-image makes it")
    (node,) = lab.boot("x86_64")
    node.script(MOUNTS)
    node.call("modprobe", "veth")
    call("ip", "route", "add", PODS, "via", node.address)
    for name, text in SETTINGS.items():
        node.write(Path("/etc", name), text.encode())
    cluster = Cluster(node)
    cluster.podman("load", "--input", image)
    call(lab.build / "bin/dmvx", "keygen", KEY)
    cluster.create([{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET},
                     "data": {"link.key": base64.b64encode(KEY.read_bytes()).decode()}}])
    return cluster
