#!/bin/sh
# Prints alerts.yml as a PrometheusRule, for the Prometheus Operator.
set -eu
cat <<END
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: jurystream
spec:
END
sed 's/^./  &/' "$(dirname "$0")/alerts.yml"
