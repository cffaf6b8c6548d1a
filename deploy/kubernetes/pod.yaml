# What the pods of both Deployments have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: both
spec:
  template:
    spec:
      serviceAccountName: dayend
      enableServiceLinks: false
      # SIGTERM drains for up to 60 seconds.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dayend
          image: dayend
          workingDir: /var/lib/dayend
          # DAYEND_STORE, and the variables that the project's connections name.
          envFrom:
            - secretRef: {name: dayend}
          env:
            - {name: HOME, value: /var/lib/dayend}
          ports:
            - {name: http, containerPort: 7070}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: "/healthz?ready=true", port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/dayend}
            - {name: tmp, mountPath: /tmp}
            - {name: ca, mountPath: /etc/dayend/ca, readOnly: true}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        # The databases' authority, if it is a private one: their URLs then end in ?sslrootcert=/etc/dayend/ca/ca.pem.
        - {name: ca, configMap: {name: dayend-ca, optional: true}}
