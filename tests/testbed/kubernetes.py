"""Kubernetes' daemons: the control plane on one host; containerd and a kubelet on each node."""

from pathlib import Path

from tests.testbed import images
from tests.testbed.hosts import (
    CONTROL,
    NODES,
    POD_SUBNET,
    SERVICE_SUBNET,
    Host,
    python_module,
)
from tests.testbed.kube import apply, kubectl
from tests.testbed.shell import KUBECONFIG, STATE, render, run, wait_for, write

PKI = STATE / "pki"
ETCD = "http://127.0.0.1:2379"
RACK_LABEL = "topology.kubernetes.io/zone"


def create_credentials() -> None:
    version = run("kubeadm", "version", "--output=short").strip().partition("-")[0]
    settings = render(
        "kubeadm.yaml", address=CONTROL.address, version=version, pki=PKI, services=SERVICE_SUBNET
    )
    config = f"--config={write(STATE / 'kubeadm.yaml', settings)}"
    kubeadm = NODES[0].on_network("kubeadm")  # It insists on a default route.
    run(*kubeadm, "init", "phase", "certs", "all", config)

    def kubeconfig(user: str, group: str) -> str:
        return run(*kubeadm, "kubeconfig", "user", config, "--client-name", user, "--org", group)

    write(KUBECONFIG, kubeconfig("admin", "system:masters")).chmod(0o600)
    for node in NODES:
        write(node.folder / "kubeconfig", kubeconfig(f"system:node:{node.name}", "system:nodes"))


def write_ca_without_key_usage() -> Path:
    """The cluster's CA again, with the same name and key, as older EKS and MicroK8s have it."""
    extensions = write(
        STATE / "ca.ext", "basicConstraints=critical,CA:TRUE\nsubjectKeyIdentifier=none"
    )
    source = ["-in", PKI / "ca.crt", "-key", PKI / "ca.key"]
    run("openssl", "x509", *source, "-clrext", "-extfile", extensions, "-out", PKI / "old-ca.crt")
    return PKI / "old-ca.crt"


def start_control_plane() -> None:
    listen = [f"--listen-client-urls={ETCD}", f"--advertise-client-urls={ETCD}"]
    CONTROL.start("etcd", "etcd", f"--data-dir={CONTROL.folder / 'etcd'}", *listen)
    start_api_server()
    apply(render("bootstrap.yaml"))
    start_controllers()
    CONTROL.start("addons", *python_module("tests.testbed.addons"))


def start_controllers(root_ca: Path = PKI / "ca.crt") -> None:
    client = [f"--kubeconfig={KUBECONFIG}", "--leader-elect=false", "--secure-port=0"]
    CONTROL.start("scheduler", "kube-scheduler", *client)
    CONTROL.start(
        "controller-manager",
        "kube-controller-manager",
        *client,
        f"--root-ca-file={root_ca}",
        f"--service-account-private-key-file={PKI}/sa.key",
    )


def start_api_server() -> None:
    CONTROL.start(
        "api-server",
        "kube-apiserver",
        f"--advertise-address={CONTROL.address}",
        "--allow-privileged",
        "--authorization-mode=Node,RBAC",
        f"--client-ca-file={PKI}/ca.crt",
        "--enable-admission-plugins=NodeRestriction",
        f"--etcd-servers={ETCD}",
        f"--kubelet-client-certificate={PKI}/apiserver-kubelet-client.crt",
        f"--kubelet-client-key={PKI}/apiserver-kubelet-client.key",
        "--kubelet-preferred-address-types=InternalIP",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        f"--service-account-key-file={PKI}/sa.pub",
        f"--service-account-signing-key-file={PKI}/sa.key",
        f"--service-cluster-ip-range={SERVICE_SUBNET}",
        f"--tls-cert-file={PKI}/apiserver.crt",
        f"--tls-private-key-file={PKI}/apiserver.key",
    )
    wait_for("the API server", lambda: kubectl("get", "--raw=/readyz"))


def start_node(node: Host) -> None:
    _configure(node)
    # The pods of an earlier boot are gone, but the network namespace still has their bridge.
    if "cni0" in node.run("ip", "-brief", "link"):
        node.run("ip", "link", "delete", "cni0")
    node.start("containerd", "containerd", f"--config={node.folder / 'containerd.toml'}")
    wait_for(f"containerd on {node.name}", lambda: node.run("ctr", "version"))
    images.load(images.PAUSE, [node])
    node.start(
        "kubelet",
        "kubelet",
        f"--config={node.folder / 'kubelet.yaml'}",
        f"--kubeconfig={node.folder / 'kubeconfig'}",
        f"--node-ip={node.address}",
        f"--node-labels={RACK_LABEL}={node.rack}",
    )
    node.start(
        "proxy",
        "kube-proxy",
        f"--cluster-cidr={POD_SUBNET}",
        "--conntrack-max-per-core=0",  # The limit belongs to the whole machine.
        f"--kubeconfig={KUBECONFIG}",
        "--oom-score-adj=0",
    )


def wait_until_ready(node: Host) -> None:
    # The Node may still read as Ready from before a crash, so the kubelet is asked too.
    health = f"--raw=/api/v1/nodes/{node.name}/proxy/healthz"
    wait_for(f"the kubelet on {node.name}", lambda: kubectl("get", health, "--request-timeout=5s"))
    ready = ["wait", f"node/{node.name}", "--for=condition=Ready", "--timeout=5s"]
    wait_for(f"{node.name} to be ready", lambda: kubectl(*ready))


def _configure(node: Host) -> None:
    values = {"folder": node.folder, "pki": PKI, "dns": CONTROL.address, "pods": node.pod_subnet}
    for path in ("containerd.toml", "kubelet.yaml", "cni/pods.conflist", "runc.sh"):
        write(node.folder / path, render(path, **values))
    (node.folder / "runc.sh").chmod(0o755)
