# A pool of dmvxd behind a Service. It needs the Secret dmvx-link: see docs/containers.md.
apiVersion: v1
kind: Service
metadata:
  name: web-followers
spec:
  selector: {app: web-followers}
  ports:
    - {name: link, port: 7447, targetPort: link}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-followers
spec:
  replicas: 2
  selector:
    matchLabels: {app: web-followers}
  template:
    metadata:
      labels: {app: web-followers}
    spec:
      automountServiceAccountToken: false
      securityContext:
        fsGroup: 10001  # Makes the key readable by this group.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dmvxd
          image: localhost/web-dmvx:1  # The same image as the leader's.
          command:
            - dmvxd
            - --listen=0.0.0.0:7447
            - --key=/etc/dmvx/key/link.key
            - --allow=/usr/sbin/nginx
            - --log=/var/log/dmvx/dmvxd.jsonl
            - --metrics=0.0.0.0:9447
          ports:
            - {name: link, containerPort: 7447}
            - {name: metrics, containerPort: 9447}
          # Each scrape asks dmvxd itself, and fails if that gives no answer in two seconds.
          readinessProbe:
            httpGet: {path: /metrics, port: 9447}
            periodSeconds: 5
            timeoutSeconds: 5
          # A restart ends every run that this pod follows, so it is slow to give up.
          livenessProbe:
            httpGet: {path: /metrics, port: 9447}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [SYS_PTRACE]  # Only for containerd's seccomp profile. Podman does without.
          volumeMounts:
            - {name: key, mountPath: /etc/dmvx/key, readOnly: true}
            - {name: followers-log, mountPath: /var/log/dmvx}
            - {name: followers-tmp, mountPath: /tmp}
      volumes:
        - name: key
          # Podman 4.3 crashes unless "optional" is given.
          secret: {secretName: dmvx-link, defaultMode: 0440, optional: false}
        - {name: followers-log, emptyDir: {}}
        - {name: followers-tmp, emptyDir: {}}
