import os

from django.core.asgi import get_asgi_application

os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings.web"
application = get_asgi_application()
