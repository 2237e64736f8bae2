#!/bin/sh
# An executor's preStop hook, which PyPI's Spark lacks. The signal is repeated until the executor
# ends, since one that is still starting would miss it.
while kill -s PWR 1; do sleep 1; done
