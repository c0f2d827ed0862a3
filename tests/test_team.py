"""The retraining job and the team set-up, against real servers on loopback."""

import glob
import os
import shutil
import tempfile
from contextlib import ExitStack

import boto3
import mlflow
import pytest
from support import REPOSITORY, dvc, faceguise, free_port, git, run, stages_run, started, wait_for

from faceguise.workspace.params import Params, edit_params

pytestmark = pytest.mark.slow


def program(name):
    if not (found := shutil.which(name) or max(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"), default=None)):  # noqa: PTH207
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}, which .ci/run installs")
    return found


def succeeds(action):
    try:
        action()
    except Exception:
        return False
    return True


def test_the_workflows_pass_actionlint():
    assert run(program("actionlint"), *REPOSITORY.glob(".github/workflows/*.yml")).stdout == ""


def test_the_retraining_job_compares_and_promotes_only_on_main(workspace, orl, tmp_path):
    def versions():
        return len(mlflow.MlflowClient(store["MLFLOW_TRACKING_URI"]).search_model_versions())

    store = {"MLFLOW_TRACKING_URI": f"sqlite:///{workspace}/mlflow.db"}
    faceguise("stage", "register", cwd=workspace)
    before = versions()
    dvc("remote", "add", "--default", "storage", tmp_path / "remote", cwd=workspace)
    shutil.copytree(orl[0] / "s9", tmp_path / "new/s9")
    (tmp_path / "new/photos.csv").write_text(
        "path,person,role\n" + "".join(f"s9/{n}.pgm,s9,donor\n" for n in range(1, 11))
    )
    faceguise("import", tmp_path / "new", cwd=workspace)
    dvc("push", "data.dvc", cwd=workspace)
    edit_params(workspace / "params.yaml", {"variants": ["glasses", "mask"]})
    git("commit", "--all", "--message", "Add a person", cwd=workspace)
    git("clone", workspace, clone := tmp_path / "clone")

    git("switch", "--create", "proposal", cwd=clone)
    stored = set((tmp_path / "remote").rglob("*"))
    faceguise("retrain", "--summary", tmp_path / "summary.md", cwd=clone, **store)
    summary = (tmp_path / "summary.md").read_text()
    assert "Only main pushes" in summary and "| arms/none/variants | 0." in summary and "s9" not in summary
    assert versions() == before and set((tmp_path / "remote").rglob("*")) == stored

    git("switch", "main", cwd=clone)
    assert "Version 2 of faceguise-recogniser is champion" in faceguise("retrain", cwd=clone, **store).stderr
    assert versions() > before and set((tmp_path / "remote").rglob("*")) > stored


def test_the_retraining_job_passes_the_storages_endpoint_and_region():
    (job,) = Params.read(REPOSITORY / ".github/workflows/retrain.yml").get("jobs").values()
    assert {"AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION"} <= job["steps"][-1]["env"].keys()


def test_the_early_check_sees_the_server_as_mlflows_client_does(workspace, tmp_path):
    certificate, key, port = tmp_path / "certificate.pem", tmp_path / "key.pem", free_port()
    names = "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"
    run(
        program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *names
    )
    server = "mlflow", "server", "--port", port, "--workers", 1, "--allowed-hosts", f"127.0.0.1:{port}"
    secure = "--uvicorn-opts", f"--ssl-keyfile {key} --ssl-certfile {certificate}"
    trusted = {"MLFLOW_TRACKING_SERVER_CERT_PATH": str(certificate)}

    def check(host, fails, **variables):
        uri = f"https://user:secret@{host}:{port}"
        return faceguise("stage", "code", cwd=workspace, fails=fails, MLFLOW_TRACKING_URI=uri, **variables).stderr

    with started(*server, *secure, port=port, cwd=tmp_path, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"):
        assert check("127.0.0.1", False, **trusted) == ""
        assert "CERTIFICATE_VERIFY_FAILED" in (message := check("127.0.0.1", True)) and "secret" not in message
        assert "--allowed-hosts" in check("localhost", True, **trusted)


def test_a_database_with_no_server_needs_a_shared_place_for_models(workspace, servers):
    variables, s3 = servers
    direct = variables | {"MLFLOW_TRACKING_URI": variables["FACEGUISE_OPTUNA_URL"].replace("/optuna", "/mlflow")}
    assert "tracking.artifacts" in faceguise("stage", "code", cwd=workspace, fails=True, **direct).stderr
    edit_params(workspace / "params.yaml", {"tracking.artifacts": "s3://team/direct"})
    shutil.rmtree(workspace / "mlartifacts")
    faceguise("stage", "register", cwd=workspace, **direct)
    stored = [item["Key"] for item in s3.list_objects_v2(Bucket="team", Prefix="direct")["Contents"]]
    assert [key for key in stored if key.endswith(".onnx")] and not (workspace / "mlartifacts").exists()
    down = {"MLFLOW_TRACKING_URI": f"postgresql+psycopg2://team@127.0.0.1:{free_port()}/mlflow"}
    assert "does not answer" in faceguise("stage", "code", cwd=workspace, fails=True, **down).stderr


@pytest.fixture
def servers(tmp_path):
    """The environment variables of a team with PostgreSQL, S3-compatible storage and an MLflow server."""
    database, storage, tracking = free_port(), free_port(), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    variables = {"AWS_ACCESS_KEY_ID": "team", "AWS_SECRET_ACCESS_KEY": "team-secret", "AWS_DEFAULT_REGION": "us-east-1"}
    variables |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{storage}", "AWS_EC2_METADATA_DISABLED": "true"}
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        if user:
            shutil.chown(folder, user)
        with started(
            program("initdb"), folder, "--username=team", "--auth=trust", "--no-sync", user=user, cwd=folder
        ) as process:
            assert process.wait() == 0
        postgres = program("postgres"), "-D", folder, "-p", database, "-h", "127.0.0.1", "-k", folder
        stack.enter_context(started(*postgres, port=database, user=user, cwd=folder))
        for name in ("mlflow", "optuna"):
            wait_for(
                lambda name=name: succeeds(
                    lambda: run(program("createdb"), "-h", "127.0.0.1", "-p", database, "-U", "team", name)
                )
            )

        ports = [
            f"-{part}.port{grpc}={free_port()}" for part in ("master", "volume", "filer") for grpc in ("", ".grpc")
        ]
        weed = (
            program("weed"),
            "server",
            "-s3",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            f"-dir={tmp_path}",
            "-master.telemetry=false",
        )
        ports += [
            f"-s3.port={storage}",
            f"-s3.port.grpc={free_port()}",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=30",
        ]
        stack.enter_context(started(*weed, *ports, port=storage, cwd=tmp_path, **variables))
        s3 = boto3.client(
            "s3",
            "us-east-1",
            endpoint_url=variables["AWS_ENDPOINT_URL"],
            aws_access_key_id="team",
            aws_secret_access_key="team-secret",
        )
        wait_for(lambda: succeeds(lambda: s3.create_bucket(Bucket="team")))

        url = f"postgresql+psycopg2://team@127.0.0.1:{database}"
        server = (
            "mlflow",
            "server",
            "--backend-store-uri",
            f"{url}/mlflow",
            "--artifacts-destination",
            "s3://team/mlflow",
        )
        options = {"port": tracking, "cwd": tmp_path, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        stack.enter_context(started(*server, "--port", tracking, "--workers", 1, **options, **variables))
        yield (
            variables
            | {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{tracking}", "FACEGUISE_OPTUNA_URL": f"{url}/optuna"},
            s3,
        )


def test_a_second_clone_pulls_and_uses_the_champion_without_retraining(workspace, servers, orl, tmp_path):
    variables, s3 = servers
    down = variables | {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{free_port()}"}
    assert "next run logs it" in faceguise("stage", "register", cwd=workspace, fails=True, **down).stderr
    dvc("remote", "add", "--default", "team", "s3://team/dvc", cwd=workspace)
    done = faceguise("retrain", cwd=workspace, **variables)
    assert stages_run(done) == {"code", "register"} and "faceguise-mask is champion" in done.stderr
    faceguise("sweep", "--trials", 1, cwd=workspace, **variables)
    assert not (workspace / "optuna.db").exists()
    artifacts = [item["Key"] for item in s3.list_objects_v2(Bucket="team", Prefix="mlflow")["Contents"]]
    assert [key for key in artifacts if key.endswith(".onnx")]
    assert not [key for key in artifacts if key.endswith(".png") and "plot-" not in key]
    assert "faceguise-recogniser is champion" in done.stderr and not [key for key in artifacts if "gallery" in key]
    recogniser = "models:/faceguise-recogniser@champion"
    assert "send_faces" in faceguise("identify", recogniser, orl[0], cwd=workspace, fails=True, **variables).stderr
    git("commit", "--all", "--message", "Add the remote", cwd=workspace)

    git("clone", workspace, clone := tmp_path / "clone")
    dvc("pull", cwd=clone, **variables)
    assert not {stage for stage in stages_run(dvc("repro", cwd=clone, **variables)) if "@" in stage}
    faceguise(
        "generate", orl[0] / "s9", "--out", "out", "--model", "models:/faceguise-mask@champion", cwd=clone, **variables
    )
    assert len(list(clone.glob("out/*.png"))) == 10
