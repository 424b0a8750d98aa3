from django.urls import path

from apps.demo import views

app_name = "demo"
urlpatterns = [
    path("break/", views.break_something, name="break"),
    path("mend/", views.fix, name="fix"),
    path("follow/<uuid:run_id>/", views.follow, name="follow"),
]
