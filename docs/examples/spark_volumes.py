"""Sums trades by minute and symbol from a folder of `plait export`, and publishes the sums.

Usage: spark_volumes.py FOLDER CHECKPOINT TOPIC
"""

import subprocess
import sys

from pyspark.sql import DataFrame, SparkSession, functions


def main(folder: str, checkpoint: str, topic: str) -> None:
    def publish(batch: DataFrame, _number: int) -> None:
        lines = "\n".join(batch.toJSON().collect())
        if lines:
            subprocess.run(["plait", "pub", "--", topic], input=lines, text=True, check=True)

    spark = (
        SparkSession.builder.master("local[2]")
        .config("spark.ui.enabled", "false")
        .config("spark.sql.shuffle.partitions", "2")
        .getOrCreate()
    )
    trades = spark.readStream.schema("ts LONG, symbol STRING, size LONG").json(folder)
    volumes = (
        trades.withColumn("time", functions.timestamp_millis("ts"))
        .withWatermark("time", "1 second")
        .groupBy(functions.window("time", "1 minute"), "symbol")
        .agg(functions.sum("size").alias("volume"))
        .select("symbol", functions.unix_millis("window.start").alias("start"), "volume")
    )
    # Without the trigger it goes on for ever, and takes each file as it appears.
    stream = volumes.writeStream.foreachBatch(publish).option("checkpointLocation", checkpoint)
    stream.trigger(availableNow=True).start().awaitTermination()


if __name__ == "__main__":
    main(*sys.argv[1:])
