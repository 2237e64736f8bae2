"""Installs what the cluster and the service tests need. What is already there is left alone."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.testbed.tools import BIN, JARS, TOOLS

DEBIAN_PACKAGES = (
    "acl",
    "buildah",
    "busybox-static",
    "chromium",
    "conntrack",
    "containerd",
    "containernetworking-plugins",
    "debootstrap",
    "dnsmasq-base",
    "gcc",
    "iproute2",
    "iptables",
    "krb5-admin-server",
    "krb5-kdc",
    "libkrb5-dev",
    "maven",
    "nftables",
    "openjdk-17-jre-headless",
    "postgresql",
    "prometheus",
    "runc",
)
PACKAGES_WITH_A_SERVICE = {
    "containerd",
    "krb5-admin-server",
    "krb5-kdc",
    "postgresql",
    "prometheus",
}
CONDA_PACKAGES = (
    "etcd",
    "kubernetes-client=1.34",
    "kubernetes-helm",
    "kubernetes-node=1.34",
    "kubernetes-server=1.34",
    "seaweedfs",
)
POM = Path(__file__).with_name("pom.xml")


def install() -> None:
    if not shutil.which("micromamba"):
        raise SystemExit("micromamba is not on PATH; Kubernetes and etcd are installed with it")
    TOOLS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as background:
        conda = background.submit(_install_conda_packages)
        _install_debian_packages()
        _install_jars()  # With Debian's Maven.
        conda.result()


def create_conda_prefix(prefix: Path, *arguments: str) -> None:
    channel = ["--override-channels", "--channel", "conda-forge"]
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix)]
    subprocess.run([*create, *channel, *arguments], check=True)


def _install_debian_packages() -> None:
    missing = [package for package in DEBIAN_PACKAGES if not _is_installed(package)]
    if not missing:
        return
    subprocess.run(["apt-get", "-qq", "update"], check=True)
    subprocess.run(
        ["apt-get", "-qq", "install", "--no-install-recommends", *missing],
        env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
        check=True,
    )
    # Debian starts what it installs, but the tests start their own servers.
    services = PACKAGES_WITH_A_SERVICE.intersection(missing)
    if services and Path("/run/systemd/system").exists():
        subprocess.run(["systemctl", "disable", "--now", *services], check=True)


def _is_installed(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(query, capture_output=True, text=True).stdout == "installed"


def _install_conda_packages() -> None:
    receipt, wanted = TOOLS / "conda.receipt", " ".join(CONDA_PACKAGES)
    if not _says(receipt, wanted):
        create_conda_prefix(BIN.parent, *CONDA_PACKAGES)
        receipt.write_text(wanted)


def _install_jars() -> None:
    receipt, wanted = TOOLS / "jars.receipt", POM.read_text()
    if not _says(receipt, wanted):
        shutil.rmtree(JARS, ignore_errors=True)
        maven = ["mvn", "--batch-mode", "--quiet", "--file", str(POM)]
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
        subprocess.run([*maven, *goal, f"-DoutputDirectory={JARS}"], check=True)
        receipt.write_text(wanted)


def _says(receipt: Path, wanted: str) -> bool:
    return receipt.exists() and receipt.read_text() == wanted
