import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

WEIR = Path(__file__).parents[2] / "target/debug/weir"


@pytest.fixture
def command(tmp_path):
    """Runs the `weir` binary on a table, and gives its result, or its last line if it refuses."""

    def run(name, table, *words):
        log, result = tmp_path / "log.parquet", tmp_path / "result.parquet"
        pq.write_table(table, log)
        ran = subprocess.run(
            [WEIR, name, *map(str, words), log, "-o", result], capture_output=True, text=True, check=False
        )
        return ran.stderr.splitlines()[-1] if ran.returncode == 2 else pq.read_table(result)

    return run


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A cluster of two executors, each a process of its own."""
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    os.environ.update(
        SPARK_SCALA_VERSION="2.13",
        SPARK_LOCAL_IP="127.0.0.1",
        SPARK_WORKER_DIR=str(folder),
        PYSPARK_PYTHON=sys.executable,
    )
    builder = SparkSession.builder.master("local-cluster[2,1,1024]").config("spark.ui.enabled", False)
    builder = builder.config("spark.sql.warehouse.dir", str(folder)).config("spark.sql.shuffle.partitions", 2)
    session = builder.config("spark.task.maxFailures", 1).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()
