# nginx under dmvx-run, with a follower from the pool in followers.yaml. See docs/containers.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  nginx.conf: |
    daemon off;
    pid /tmp/nginx.pid;
    error_log stderr;
    events {}
    http {
        access_log /dev/stdout;
        client_body_temp_path /tmp/body;
        fastcgi_temp_path /tmp/fastcgi;
        proxy_temp_path /tmp/proxy;
        scgi_temp_path /tmp/scgi;
        uwsgi_temp_path /tmp/uwsgi;
        server {
            listen 8080;
            root /usr/share/nginx/html;
        }
    }
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      automountServiceAccountToken: false
      securityContext:
        fsGroup: 10001  # Makes the key readable by this group.
        seccompProfile: {type: RuntimeDefault}
      # On a follower's node, one attack on the kernel could reach both variants.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: web-followers}
      containers:
        - name: server
          image: localhost/web-dmvx:1  # The same image as the followers'.
          command:
            - dmvx-run
            - --name=web
            - --follower=web-followers
            - --wait-follower=2m
            - --key=/etc/dmvx/key/link.key
            - --policy=nginx
            - --log=/var/log/dmvx/dmvx.jsonl
            - --metrics=0.0.0.0:9447
            - --
          args: [/usr/sbin/nginx, -c, /etc/web/nginx.conf]
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9447}
          # "dmvx status web" passes only while the run has every one of its followers.
          startupProbe:  # It outlasts --wait-follower.
            exec: {command: [dmvx, status, web]}
            periodSeconds: 2
            timeoutSeconds: 15
            failureThreshold: 75
          readinessProbe:
            exec: {command: [dmvx, status, web]}
            periodSeconds: 5
            timeoutSeconds: 15
            failureThreshold: 1
          livenessProbe:
            exec: {command: [dmvx, status, web]}
            periodSeconds: 10
            timeoutSeconds: 15
            failureThreshold: 3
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
            - {name: web-config, mountPath: /etc/web, readOnly: true}
            - {name: web-log, mountPath: /var/log/dmvx}
            - {name: web-tmp, mountPath: /tmp}
      volumes:
        - name: key
          # Podman 4.3 crashes unless "optional" is given.
          secret: {secretName: dmvx-link, defaultMode: 0440, optional: false}
        - name: web-config
          configMap: {name: web}
        - {name: web-log, emptyDir: {}}
        - {name: web-tmp, emptyDir: {}}
