# Three members, each on a node of its own, with TLS and client certificates throughout.
# Set the image, and make the secret synod-certs as docs/deploy.md shows.
apiVersion: v1
kind: Namespace
metadata:
  name: synod
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# It gives each member its name in DNS. They need those to become ready.
apiVersion: v1
kind: Service
metadata: {name: members, namespace: synod}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: synod}
  ports:
    - {name: client, port: 2379, targetPort: client}
    - {name: peer, port: 2380, targetPort: peer}
---
# It leads a client to a member that is ready.
apiVersion: v1
kind: Service
metadata: {name: synod, namespace: synod}
spec:
  selector: {app.kubernetes.io/name: synod}
  ports:
    - {name: client, port: 2379, targetPort: client}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: synod, namespace: synod}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: synod}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: synod, namespace: synod}
spec:
  replicas: 3 # as many as --initial-cluster lists: scaling does not change the membership
  serviceName: members
  podManagementPolicy: Parallel # no member is ready before the others have started
  selector:
    matchLabels: {app.kubernetes.io/name: synod}
  template:
    metadata:
      labels: {app.kubernetes.io/name: synod}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: synod}
      containers:
        - name: synod
          image: registry.example/synod:v0.0.0
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          args:
            - serve
            - --name=$(POD)
            - --data-dir=/var/lib/synod/data/$(POD)
            - --certs-dir=/var/lib/synod/certs
            - --key-file=/var/lib/synod/member.key
            - --peer-key-file=/var/lib/synod/member.key
            - --listen-client-urls=https://0.0.0.0:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --insecure-metrics # health and metrics alone, for the kubelet, which has no certificate
            - --advertise-client-urls=https://$(POD).members.synod.svc:2379
            - --initial-cluster=synod-0=https://synod-0.members.synod.svc:2380,synod-1=https://synod-1.members.synod.svc:2380,synod-2=https://synod-2.members.synod.svc:2380
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          # A member that loads a large store gets ten minutes for it.
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi} # all data is in memory
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/synod/data}
            - {name: certs, mountPath: /var/lib/synod/certs, readOnly: true}
            # Of the members' keys, the pod gets its own alone.
            - {name: keys, mountPath: /var/lib/synod/member.key, subPathExpr: $(POD).key, readOnly: true}
      volumes:
        - name: certs
          secret:
            secretName: synod-certs
            defaultMode: 0440
            items:
              - {key: ca.crt, path: ca.crt}
              - {key: synod-0.crt, path: synod-0.crt}
              - {key: synod-1.crt, path: synod-1.crt}
              - {key: synod-2.crt, path: synod-2.crt}
        - name: keys
          secret: {secretName: synod-certs, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
