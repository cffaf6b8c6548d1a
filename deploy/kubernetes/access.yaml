# What steps with a `kubernetes` key need. A project without any can do without the Role and its binding.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dayend
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: dayend
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, patch, delete]
  # A step's arguments and variables. They are deleted with the Job that owns them.
  # Those that a step names under `secrets` are read, to mask them in its log.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: dayend
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dayend}
subjects:
  - {kind: ServiceAccount, name: dayend}
