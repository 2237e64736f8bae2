#!/bin/sh
# An executor's preStop hook, which PyPI's Spark lacks: start decommissioning, and wait for the end.
kill -s PWR 1
while kill -0 1; do sleep 0.2; done
