apiVersion: apps/v1
kind: Deployment
metadata:
  name: dayend-server
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app.kubernetes.io/name: dayend, app.kubernetes.io/component: server}
  template:
    metadata:
      labels: *labels
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: dayend
          # An Ingress or a gateway in front of the Service must end TLS.
          args: [serve, --listen, "0.0.0.0:7070", --plain-http]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: dayend
spec:
  selector: {app.kubernetes.io/name: dayend, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 7070, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dayend-server
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: dayend, app.kubernetes.io/component: server}
