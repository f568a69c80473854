import django.contrib.auth.models
import django.contrib.auth.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import runs.models.fields
import runs.models.installation


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Advisory",
            fields=[
                ("id", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("aliases", models.JSONField(default=list)),
                ("summary", models.TextField(blank=True)),
                ("severity", models.CharField(blank=True, max_length=20)),
                ("malicious", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("actor", models.CharField(max_length=150)),
                ("action", models.CharField(max_length=50)),
                ("subject", models.TextField()),
                ("detail", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=300, unique=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Dependency",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ecosystem", models.CharField(max_length=20)),
                ("name", models.CharField(max_length=250)),
                ("project", models.TextField()),
                ("file", models.TextField()),
                ("line", models.PositiveIntegerField(default=0)),
                ("spec", models.TextField(blank=True)),
                ("direct", models.BooleanField(default=True)),
                ("scope", models.CharField(default="runtime", max_length=20)),
                ("via", models.TextField(blank=True)),
                ("status", models.CharField(max_length=20)),
                ("current", models.TextField(blank=True)),
                ("base", models.TextField(blank=True)),
                ("target", models.TextField(blank=True)),
                ("kind", models.CharField(blank=True, max_length=10)),
                ("patch", models.TextField(blank=True)),
                ("minor", models.TextField(blank=True)),
                ("next_major", models.TextField(blank=True)),
                ("published", models.DateTimeField(blank=True, null=True)),
                ("libyears", models.FloatField(blank=True, null=True)),
                ("notice", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("upgrade", "Upgrade"),
                            ("trial", "Trial"),
                            ("refresh", "Refresh"),
                            ("sweep", "Sweep"),
                            ("first_pass", "First Pass"),
                            ("evaluation", "Evaluation"),
                            ("replay", "Replay"),
                        ],
                        max_length=20,
                    ),
                ),
                ("request", models.TextField(blank=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("cancelled", "Cancelled"),
                            ("stopped", "Stopped"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=20,
                    ),
                ),
                ("step", models.CharField(blank=True, max_length=200)),
                ("cancelling", models.BooleanField(default=False)),
                ("error", models.TextField(blank=True)),
                ("verdict", models.CharField(blank=True, max_length=20)),
                ("base", models.CharField(blank=True, max_length=64)),
                ("commit", models.CharField(blank=True, max_length=64)),
                ("repaired", models.BooleanField(default=False)),
                ("dollars", models.FloatField(default=0)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "earlier",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "sweep",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="runs",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Forge",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("github", "GitHub"), ("gitlab", "GitLab"), ("gitea", "Gitea or Forgejo")],
                        max_length=20,
                    ),
                ),
                ("url", models.CharField(max_length=500)),
                ("account", models.CharField(blank=True, max_length=200)),
                ("token", runs.models.fields.SecretField(blank=True)),
                ("app_id", models.CharField(blank=True, max_length=100)),
                ("app_key", runs.models.fields.SecretField(blank=True)),
                (
                    "webhook_secret",
                    runs.models.fields.SecretField(default=runs.models.installation.new_secret),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Group",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("title", models.TextField()),
                (
                    "category",
                    models.CharField(
                        choices=[
                            ("security", "Security"),
                            ("safe_patch", "Patch"),
                            ("minor_feature", "Minor"),
                            ("major_migration", "Major"),
                            ("blocked", "Blocked"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        choices=[("sweep", "Sweep"), ("person", "Person"), ("bot", "Bot")],
                        default="sweep",
                        max_length=20,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("working", "Working"),
                            ("waiting", "Waiting"),
                            ("approved", "Approved"),
                            ("published", "Published"),
                            ("merged", "Merged"),
                            ("closed", "Closed"),
                            ("rejected", "Rejected"),
                            ("superseded", "Superseded"),
                        ],
                        default="working",
                        max_length=20,
                    ),
                ),
                (
                    "decision",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("accepted", "Accepted"),
                            ("escalated", "Escalated"),
                            ("deferred", "Deferred"),
                        ],
                        max_length=20,
                    ),
                ),
                ("reasons", models.JSONField(blank=True, default=list)),
                ("verdict", models.CharField(blank=True, max_length=20)),
                ("risk", models.CharField(blank=True, max_length=10)),
                ("urgency", models.IntegerField(default=0)),
                ("wake", models.TextField(blank=True)),
                ("over_budget", models.BooleanField(default=False)),
                ("problem", models.TextField(blank=True)),
                ("branch", models.CharField(blank=True, max_length=250)),
                ("approved_commit", models.CharField(blank=True, max_length=64)),
                ("approved_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("decided_at", models.DateTimeField(blank=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("model_key", runs.models.fields.SecretField(blank=True)),
                ("model_name", models.CharField(blank=True, max_length=100)),
                ("model_url", models.CharField(blank=True, max_length=500)),
                ("monthly_dollars", models.FloatField(default=100)),
                ("policy", models.TextField(blank=True)),
                ("paused", models.BooleanField(default=False)),
                ("hosts", models.TextField(blank=True)),
                ("bot_accounts", models.TextField(blank=True, default="dependabot[bot]\nrenovate[bot]")),
                ("notify_urls", runs.models.fields.SecretField(blank=True)),
                ("report_hour", models.PositiveSmallIntegerField(default=7)),
                ("reported_at", models.DateTimeField(blank=True, null=True)),
                ("sandbox_cpus", models.PositiveIntegerField(default=2)),
                ("sandbox_memory_mb", models.PositiveIntegerField(default=2048)),
                ("sandbox_processes", models.PositiveIntegerField(default=512)),
                ("sandbox_minutes", models.PositiveIntegerField(default=30)),
            ],
        ),
        migrations.CreateModel(
            name="Lesson",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ecosystem", models.CharField(max_length=20)),
                ("name", models.CharField(db_index=True, max_length=250)),
                ("old_version", models.TextField()),
                ("new_version", models.TextField()),
                ("old", models.TextField()),
                ("new", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Repository",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("dependency_count", models.PositiveIntegerField(default=0)),
                ("patch_count", models.PositiveIntegerField(default=0)),
                ("minor_count", models.PositiveIntegerField(default=0)),
                ("major_count", models.PositiveIntegerField(default=0)),
                ("unknown_count", models.PositiveIntegerField(default=0)),
                ("advisory_count", models.PositiveIntegerField(default=0)),
                ("libyears", models.FloatField(default=0)),
                ("name", models.CharField(max_length=300)),
                ("location", models.CharField(max_length=1000, unique=True)),
                ("full_name", models.CharField(blank=True, max_length=300)),
                ("branch", models.CharField(blank=True, max_length=250)),
                ("scheduled", models.BooleanField(default=True)),
                ("policy", models.TextField(blank=True)),
                ("policy_file", models.TextField(blank=True)),
                ("bot_policy", models.JSONField(blank=True, default=dict)),
                (
                    "bot_mode",
                    models.CharField(
                        choices=[("watch", "Watch"), ("comment", "Comment"), ("fix", "Fix")],
                        default="watch",
                        max_length=20,
                    ),
                ),
                ("review_cap", models.PositiveIntegerField(blank=True, null=True)),
                ("commit", models.CharField(blank=True, max_length=64)),
                ("scanned_at", models.DateTimeField(blank=True, null=True)),
                ("scan_tried_at", models.DateTimeField(blank=True, null=True)),
                ("scan_error", models.TextField(blank=True)),
                ("audit_error", models.TextField(blank=True)),
                ("problems", models.JSONField(blank=True, default=list)),
                (
                    "readiness",
                    models.CharField(
                        choices=[
                            ("unknown", "Not tried yet"),
                            ("ready", "Ready"),
                            ("no_project", "No Python or JavaScript project"),
                            ("no_tests", "No tests found"),
                            ("install", "Does not install"),
                            ("red", "No test passes"),
                        ],
                        default="unknown",
                        max_length=20,
                    ),
                ),
                ("readiness_detail", models.TextField(blank=True)),
                ("inferred", models.JSONField(blank=True, default=dict)),
                ("flaky_tests", models.JSONField(blank=True, default=list)),
                ("swept_at", models.DateTimeField(blank=True, null=True)),
                ("next_sweep_at", models.DateTimeField(blank=True, null=True)),
                ("polled_at", models.DateTimeField(blank=True, null=True)),
                ("poll_error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "forge",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="repositories",
                        to="runs.forge",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Process",
            fields=[
                ("name", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("host", models.CharField(max_length=200)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("web", "Web server"),
                            ("scheduler", "Scheduler"),
                            ("quick", "Quick worker"),
                            ("slow", "Slow worker"),
                        ],
                        max_length=20,
                    ),
                ),
                ("slots", models.PositiveIntegerField(default=0)),
                ("key", models.CharField(max_length=64)),
                ("sandbox", models.CharField(blank=True, max_length=20)),
                ("problem", models.TextField(blank=True)),
                ("disk_free", models.BigIntegerField()),
                ("disk_total", models.BigIntegerField()),
                ("seen_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Registry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "ecosystem",
                    models.CharField(
                        choices=[("python", "Python"), ("javascript", "JavaScript")], max_length=20
                    ),
                ),
                ("url", models.CharField(max_length=500, unique=True)),
                ("username", models.CharField(blank=True, max_length=200)),
                ("token", runs.models.fields.SecretField(blank=True)),
                ("private_names", models.TextField(blank=True)),
                ("mirror", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=500, unique=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("notify_urls", runs.models.fields.SecretField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                ("first_name", models.CharField(blank=True, max_length=150, verbose_name="first name")),
                ("last_name", models.CharField(blank=True, max_length=150, verbose_name="last name")),
                ("email", models.EmailField(blank=True, max_length=254, verbose_name="email address")),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                (
                    "date_joined",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="date joined"),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("maintainer", "Maintainer"), ("admin", "Admin")],
                        default="viewer",
                        max_length=20,
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
                ("teams", models.ManyToManyField(blank=True, related_name="members", to="runs.team")),
            ],
            options={
                "verbose_name": "user",
                "verbose_name_plural": "users",
                "abstract": False,
            },
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="Evaluation",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="evaluation",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("model", models.CharField(max_length=200)),
                ("k", models.PositiveIntegerField()),
                ("data", models.TextField(default="[]")),
            ],
        ),
        migrations.CreateModel(
            name="Evidence",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="evidence",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("data", models.TextField()),
                ("diff", models.TextField(blank=True)),
                ("lockfiles", models.JSONField(default=list)),
                ("patch", models.BinaryField(default=bytes)),
                ("bundle", models.BinaryField(default=bytes)),
            ],
        ),
        migrations.CreateModel(
            name="Exposure",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("fixed", models.TextField(blank=True)),
                (
                    "advisory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exposures",
                        to="runs.advisory",
                    ),
                ),
                (
                    "dependency",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="exposures",
                        to="runs.dependency",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="group",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="runs",
                to="runs.group",
            ),
        ),
        migrations.AddField(
            model_name="group",
            name="approved_by",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="group",
            name="replaces",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="successors",
                to="runs.group",
            ),
        ),
        migrations.AddField(
            model_name="group",
            name="run",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="runs.run",
            ),
        ),
        migrations.CreateModel(
            name="Lookout",
            fields=[
                (
                    "repository",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="lookout",
                        serialize=False,
                        to="runs.repository",
                    ),
                ),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("branch", models.CharField(blank=True, max_length=250)),
                ("base", models.CharField(blank=True, max_length=64)),
                ("bot_mode", models.CharField(blank=True, max_length=20)),
                ("hook", models.CharField(blank=True, max_length=64)),
                ("hook_note", models.TextField(blank=True)),
                ("heard_at", models.DateTimeField(blank=True, null=True)),
                ("said", models.CharField(blank=True, max_length=64)),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="repository",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="runs.repository"
            ),
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=100, unique=True)),
                ("kind", models.CharField(max_length=20)),
                ("subject", models.BigIntegerField()),
                ("queue", models.CharField(max_length=10)),
                ("not_before", models.DateTimeField(default=django.utils.timezone.now)),
                ("turn_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("worker", models.CharField(blank=True, max_length=200)),
                ("lease_until", models.DateTimeField(blank=True, null=True)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("again", models.BooleanField(default=False)),
                ("problem", models.TextField(blank=True)),
                ("limited", models.BooleanField(default=False)),
                (
                    "repository",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="runs.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ecosystem", models.CharField(max_length=20)),
                ("name", models.CharField(max_length=250)),
                ("version", models.TextField()),
                (
                    "kind",
                    models.CharField(
                        choices=[("rejected", "Rejected"), ("closed", "Closed"), ("snoozed", "Snoozed")],
                        max_length=20,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("until", models.DateTimeField(blank=True, null=True)),
                ("wakes_on_release", models.BooleanField(default=False)),
                ("advisories", models.JSONField(blank=True, default=list)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="holds",
                        to="runs.repository",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="group",
            name="repository",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="groups", to="runs.repository"
            ),
        ),
        migrations.AddField(
            model_name="dependency",
            name="repository",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="dependencies", to="runs.repository"
            ),
        ),
        migrations.CreateModel(
            name="Baseline",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                ("data", models.BinaryField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="baselines",
                        to="runs.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PullRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("url", models.CharField(max_length=1000)),
                ("title", models.TextField()),
                ("author", models.CharField(blank=True, max_length=200)),
                ("by_bot", models.BooleanField(default=False)),
                ("branch", models.CharField(max_length=250)),
                ("head", models.CharField(max_length=64)),
                ("head_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("pushed", models.CharField(blank=True, max_length=64)),
                ("adopted", models.CharField(blank=True, max_length=64)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("merged", "Merged"), ("closed", "Closed")],
                        default="open",
                        max_length=20,
                    ),
                ),
                (
                    "checks",
                    models.CharField(
                        blank=True,
                        choices=[("pending", "Pending"), ("green", "Green"), ("red", "Red")],
                        max_length=20,
                    ),
                ),
                ("check_names", models.JSONField(blank=True, default=list)),
                ("conflict", models.BooleanField(default=False)),
                ("status", models.TextField(blank=True)),
                ("handled", models.CharField(blank=True, max_length=200)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("said", models.CharField(blank=True, max_length=64)),
                ("heard", models.BigIntegerField(default=0)),
                ("changed_at", models.DateTimeField(blank=True, null=True)),
                ("looked_at", models.DateTimeField(blank=True, null=True)),
                ("merge_commit", models.CharField(blank=True, max_length=64)),
                ("opened_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(blank=True, null=True)),
                ("reverted_at", models.DateTimeField(blank=True, null=True)),
                (
                    "group",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="pull",
                        to="runs.group",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pulls",
                        to="runs.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("dependency_count", models.PositiveIntegerField(default=0)),
                ("patch_count", models.PositiveIntegerField(default=0)),
                ("minor_count", models.PositiveIntegerField(default=0)),
                ("major_count", models.PositiveIntegerField(default=0)),
                ("unknown_count", models.PositiveIntegerField(default=0)),
                ("advisory_count", models.PositiveIntegerField(default=0)),
                ("libyears", models.FloatField(default=0)),
                ("day", models.DateField(db_index=True)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="snapshots",
                        to="runs.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Spend",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("dollars", models.FloatField()),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="spends",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="repository",
            name="team",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="repositories",
                to="runs.team",
            ),
        ),
        migrations.CreateModel(
            name="Update",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("ecosystem", models.CharField(max_length=20)),
                ("name", models.CharField(db_index=True, max_length=250)),
                ("current", models.TextField(blank=True)),
                ("target", models.TextField()),
                ("kind", models.CharField(max_length=10)),
                ("projects", models.JSONField(default=list)),
                ("scope", models.CharField(default="runtime", max_length=20)),
                ("direct", models.BooleanField(default=True)),
                ("fixes", models.JSONField(blank=True, default=list)),
                ("family", models.PositiveIntegerField(default=0)),
                (
                    "group",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="updates", to="runs.group"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("step", "Step"),
                            ("note", "Note"),
                            ("command", "Command"),
                            ("output", "Output"),
                            ("turn", "Turn"),
                        ],
                        max_length=10,
                    ),
                ),
                ("text", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["run", "id"], name="runs_event_run_id_8dee6d_idx")],
            },
        ),
        migrations.AddIndex(
            model_name="group",
            index=models.Index(
                fields=["state", "decision", "-urgency", "id"], name="runs_group_state_f224f1_idx"
            ),
        ),
        migrations.AddIndex(
            model_name="dependency",
            index=models.Index(fields=["name", "ecosystem", "status"], name="runs_depend_name_aae105_idx"),
        ),
        migrations.AddConstraint(
            model_name="baseline",
            constraint=models.UniqueConstraint(fields=("repository", "key"), name="one_baseline_a_key"),
        ),
        migrations.AddConstraint(
            model_name="pullrequest",
            constraint=models.UniqueConstraint(fields=("repository", "number"), name="one_row_a_pull"),
        ),
        migrations.AddConstraint(
            model_name="snapshot",
            constraint=models.UniqueConstraint(fields=("repository", "day"), name="one_snapshot_a_day"),
        ),
    ]
